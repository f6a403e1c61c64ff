// Node prints 1.0986122886681096, and scriptc 0.1.7 prints 1.0986122886681098.
console.log(Math.log(3));
