// @exit: 7
setTimeout(() => console.log("not reached"), 0);
console.log("leaving");
process.exit(7);
