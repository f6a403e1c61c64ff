for (const value of [-2.5, -0.5, 0.49999999999999994, 0.5, 2.5, 7.9]) {
  console.log(Math.round(value), Math.floor(value), Math.ceil(value), Math.trunc(value), value % 2);
}
console.log(Math.sqrt(2), Math.max(0, -0), Math.min(0, -0), Math.max(1, NaN));
