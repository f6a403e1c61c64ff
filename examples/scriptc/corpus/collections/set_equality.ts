// A Set takes NaN as equal to itself, and both zeros as one.
const seen = new Set<number>();
for (const value of [1, NaN, 0, -0, NaN, 1.0, 2]) seen.add(value);
for (const value of seen) console.log(value);
console.log(seen.size, seen.has(NaN), seen.delete(3));
