import { bump } from "./counter.ts";

console.log("twice.ts runs after what it imports");
export function bumpTwice(): void {
  bump();
  bump();
}
