// @stdin: "3\n4\n5\n"
import { readFileSync } from "node:fs";

const lines = readFileSync(0, "utf8").trim().split("\n");
console.log(lines.length, lines.reduce((product, line) => product * Number(line), 1));
