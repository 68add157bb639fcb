// Waits for 0.4 s in each kind of async function. A generator that is left suspended waits for nothing.
const sleep = () => new Promise((resolve) => setTimeout(resolve, 400));

function* numbers() {
  for (let number = 0; ; number++) yield number;
}

class Shop {
  async restock(shelves = Math.max(1, 2)) {
    await sleep(); // MARK restock
    return shelves;
  }
}

const fetchPrices = async () => {
  await sleep(); // MARK fetchPrices
};

async function main() {
  const counter = numbers();
  counter.next();
  await new Shop().restock();
  await Promise.all([fetchPrices()]);
  counter.next();
}

main();
