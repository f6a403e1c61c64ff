// Each operand is first cut to 32 bits, which x86_64 and aarch64 do differently when it is out of range.
for (const value of [0, -1, 2 ** 31, 2 ** 32 + 5, -(2 ** 31) - 1, 1e20, -3.9, NaN, Infinity]) {
  console.log(value | 0, value >>> 0, ~value, value << 33, value >> 4, value ^ 0x55);
}
