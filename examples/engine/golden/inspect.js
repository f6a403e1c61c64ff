console.log(new Map([["key", { nested: [1, 2n, -0] }]]));
console.log(Object.getOwnPropertyDescriptor([], "length"));
