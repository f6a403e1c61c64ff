// The programs in this folder are also ES5, so that every engine on the scoreboard can run them.
console.log(0.1 + 0.2, 1e21, 1 / 3, -7 % 3);
console.log(1 << 31, -1 >>> 28, 5 / 0, Math.floor(-2.5));
