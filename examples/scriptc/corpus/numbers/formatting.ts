// The shortest digits that read back as the same double.
for (const value of [0.1 + 0.2, 100 / 3, 1e21, 1e-7, 123456789012345680000, 5e-324, 2 ** 53 + 2, -0, 1 / 0]) {
  console.log(value, String(value));
}
console.log((1.005).toFixed(2), (2.5).toFixed(0));
