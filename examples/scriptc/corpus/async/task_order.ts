// Synchronous code first, then microtasks in turn, then timers.
async function worker(name: string): Promise<void> {
  for (let turn = 0; turn < 2; turn++) {
    console.log(name, turn);
    await Promise.resolve(turn);
  }
}
setTimeout(() => console.log("timer"), 0);
worker("a");
worker("b");
console.log("end of script");
