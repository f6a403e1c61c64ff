import { bumpTwice } from "../lib/twice.ts";
import { bump, count } from "../lib/counter.ts";

console.log(count);
bump();
bumpTwice();
console.log(count);
