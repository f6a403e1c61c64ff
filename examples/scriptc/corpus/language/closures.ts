// Each turn of a `let` loop has its own binding, and closures over one binding share it.
const readers: (() => number)[] = [];
for (let i = 0; i < 3; i++) readers.push(() => i * 10);
console.log(readers.map((read) => read()).join(" "));

function account(balance: number) {
  return { add: (amount: number) => (balance = balance + amount), read: () => balance };
}
const first = account(5);
first.add(7);
console.log(first.read(), account(1).read());
