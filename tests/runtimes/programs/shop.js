// Computes in rankOffers, with score inlined once it is hot, and then waits as argv says.
const { execFile } = require("node:child_process");
const { pbkdf2 } = require("node:crypto");
const net = require("node:net");
const { promisify } = require("node:util");

function score(seed) {
  for (let i = 0; i < 300; i++) seed = (seed * 31 + i) % 1000003; // MARK score
  return seed;
}

function rankOffers(milliseconds) {
  let total = 0;
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < milliseconds * 1000)
    for (let i = 0; i < 200; i++) total += score(i + total % 7); // MARK rank
  return total;
}

const waits = {
  timer: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
  child: (milliseconds) => promisify(execFile)("sleep", [milliseconds / 1000]),
  pool: (milliseconds) => promisify(pbkdf2)("", "", milliseconds * 3000, 64, "sha512"),
  network: (milliseconds) =>
    new Promise((resolve) => {
      const server = net.createServer((peer) => setTimeout(() => peer.end(), milliseconds));
      server.listen(0, "127.0.0.1", () =>
        net.connect(server.address().port, "127.0.0.1").on("close", () => resolve(server.close())),
      );
    }),
};

async function fetchPrices(kind, milliseconds) {
  console.log("waiting");
  await waits[kind](milliseconds); // MARK fetch
}

async function heartbeat() {
  for (;;) await new Promise((resolve) => setTimeout(resolve, 150).unref());
}

let isDone = false;

async function keepAlive() {
  while (!isDone) await waits.timer(20);
}

// The heap takes long to search, and Node wakes much more often than that.
function sweepCache() {
  const cache = Array.from({ length: 1000 }, () => new Array(4000).fill(0.5));
  setInterval(() => cache[0].reverse(), 5).unref();
}

async function main([busy, idle = 0, kind = "timer", background]) {
  if (background === "heartbeat") heartbeat();
  if (background === "keepAlive") keepAlive();
  if (background === "sweepCache") sweepCache();
  const watchdog = background === "watchdog" && setTimeout(process.abort, 600000);
  rankOffers(Number(busy)); // MARK main
  await Promise.all([fetchPrices(kind, Number(idle))]);
  clearTimeout(watchdog);
  isDone = true;
  process.exitCode = 7;
}

main(process.argv.slice(2));
