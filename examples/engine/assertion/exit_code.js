// @exit: 3
assertEquals(undefined, process.exitCode);
process.exitCode = 3;
