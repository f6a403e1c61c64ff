// @one-mode
// Node prints ["a"]. scriptc 0.1.7 splits at an empty match at the end too, and prints ["a",""].
console.log("regexp.split", JSON.stringify("a".split(/$/)));
