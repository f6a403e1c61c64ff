const missing: string | undefined = ["only"].find((word) => word === "other");
console.log(`${1 / 3} ${-0} ${1e21} ${true} ${missing} ${[1, 2, 3]}`);
console.log(`outer ${`inner ${"'quoted'"}`} \${escaped} \u0041\x42`);
console.log(1 + 2 + "3" + 4 + 5);
