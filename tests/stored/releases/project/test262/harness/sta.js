// A stand-in for Test262's file of this name, with only what this example's tests use.
class Test262Error extends Error {}
