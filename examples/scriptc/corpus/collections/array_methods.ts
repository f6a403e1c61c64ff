const values = [5, 3, 8, 1, 9, 2];
console.log(values.filter((v) => v > 2).map((v, i) => v * i).join(","));
console.log(values.reduce((sum, v) => sum + v, 0), values.some((v) => v > 8), values.every((v) => v > 1));
console.log(values.findIndex((v) => v === 1), values.includes(7), values.slice(-2).join(","));
console.log([0, ...values.splice(1, 2), ...values].join(","));
