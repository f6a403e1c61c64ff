import { Heap } from "../lib/heap.ts";
import { Random } from "../lib/random.ts";

const random = new Random(7);
const numbers = new Heap<number>((a, b) => a < b);
const words = new Heap<string>((a, b) => a > b);
for (let i = 0; i < 20; i++) numbers.push(random.below(1000));
for (const word of ["musl", "glibc", "coff", "elf"]) words.push(word);
const sorted: number[] = [];
while (numbers.size > 0) sorted.push(numbers.pop());
console.log(sorted.join(" "));
while (words.size > 0) console.log(words.pop());
