// One function starts to wait long after another has, beside a quick interval.
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function early() {
  await sleep(2500);
}

async function late() {
  await sleep(2200);
}

setInterval(() => {}, 5).unref();
setTimeout(late, 300);
early();
