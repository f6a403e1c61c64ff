// Flags: --allow-natives-syntax
function negate(x) {
  return -x;
}
%PrepareFunctionForOptimization(negate);
assertEquals(-1, negate(1));
%OptimizeFunctionOnNextCall(negate);
assertEquals(-0, negate(0));
