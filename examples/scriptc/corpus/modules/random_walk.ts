import { Random } from "../lib/random.ts";

const random = new Random(2024);
const visited = new Set<string>();
let x = 0;
let y = 0;
for (let step = 0; step < 5000; step++) {
  x += random.below(3) - 1;
  y += random.below(3) - 1;
  visited.add(`${x},${y}`);
}
console.log(x, y, visited.size);
