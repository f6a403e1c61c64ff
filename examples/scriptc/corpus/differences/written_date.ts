// @one-mode
// Node prints 1615111200000. scriptc 0.1.7 prints NaN, which the standard allows for this format.
console.log("date.parse", Date.parse("March 7, 2021 10:00 GMT"));
