const limit = 100000;
const composite = new Uint8Array(limit);
let found = 0;
let last = 0;
for (let n = 2; n < limit; n++) {
  if (composite[n] === 1) continue;
  found++;
  last = n;
  for (let multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
}
console.log(found, last);
