import { appendFileSync, existsSync, readFileSync, unlinkSync, writeFileSync } from "node:fs";

writeFileSync("notes.txt", "first é\n");
appendFileSync("notes.txt", "second\n");
console.log(JSON.stringify(readFileSync("notes.txt", "utf8")));
unlinkSync("notes.txt");
console.log(existsSync("notes.txt"));
