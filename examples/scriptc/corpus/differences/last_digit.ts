// Node prints 1.1447142425533319 and 2.1587989303424644. scriptc 0.1.7 differs in the last place,
// for atan2 in `dev` only.
console.log("Math.cbrt", Math.cbrt(1.5));
console.log("Math.atan2", Math.atan2(1.5, -1));
