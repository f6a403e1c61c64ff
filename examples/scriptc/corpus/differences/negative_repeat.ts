// Node throws a RangeError. scriptc 0.1.7 aborts.
try {
  console.log("x".repeat(-1));
} catch (error) {
  if (error instanceof Error) console.log(error.name);
}
