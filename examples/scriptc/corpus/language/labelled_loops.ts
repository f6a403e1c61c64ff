let tried = 0;
search: for (let a = 1; a < 30; a++) {
  for (let b = a; b < 30; b++) {
    tried++;
    const c = Math.sqrt(a * a + b * b);
    if (c > 30) continue search;
    if (Number.isInteger(c)) console.log(a, b, c);
    if (c === 17) break search;
  }
}
console.log(tried);
