console.log("counter.ts runs once");
export let count = 0;
export function bump(): void {
  count++;
}
