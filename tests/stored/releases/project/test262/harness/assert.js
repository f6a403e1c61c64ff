// A stand-in for Test262's file of this name, with only what this example's tests use.
var assert = {
  sameValue(actual, expected) {
    if (!Object.is(actual, expected)) throw new Test262Error(`${String(actual)} is not ${String(expected)}`);
  },
};
