// A stand-in for Test262's file of this name.
var $DONE = (error) => print(error ? `Test262:AsyncTestFailure:${error}` : "Test262:AsyncTestComplete");
