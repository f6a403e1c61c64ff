// @exit: 1
// The two sides word an uncaught error differently, but stderr is not compared when the oracle fails.
// @stderr: out of lanes
function fail(): void {
  throw new Error("out of lanes");
}
console.log("before");
fail();
