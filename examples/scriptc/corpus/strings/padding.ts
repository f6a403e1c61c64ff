for (const word of ["", "elf", "mach-o", " \t spaced \n"]) {
  console.log(`[${word.trim().padStart(8, ".:")}] [${word.trimStart().trimEnd().padEnd(5)}]`);
}
console.log("=-".repeat(12), `[${"x".repeat(0)}]`);
