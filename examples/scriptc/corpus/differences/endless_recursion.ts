// Node throws a RangeError. scriptc 0.1.7 overflows its stack.
function descend(depth: number): number {
  return descend(depth + 1) + 1;
}
try {
  console.log(descend(0));
} catch (error) {
  if (error instanceof Error) console.log(error.name);
}
