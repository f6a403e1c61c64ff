// @one-mode
// Node collates, and prints -1. scriptc 0.1.7 prints 1.
console.log("string.localeCompare", "é".localeCompare("z"));
