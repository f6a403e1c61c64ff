function* collatz(start: number): Generator<number> {
  try {
    for (let n = start; n !== 1; n = n % 2 === 0 ? n / 2 : 3 * n + 1) yield n;
  } finally {
    console.log("closed", start);
  }
}
for (const n of collatz(6)) console.log(n);
for (const n of collatz(27)) if (n > 1000) break;
