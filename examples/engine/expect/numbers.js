console.log(0.1 + 0.2); // expect: 0.30000000000000004
console.log((255).toString(16)); // expect: ff
