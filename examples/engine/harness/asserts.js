// Loaded before each case of the assertion suite.
globalThis.assertEquals = (expected, actual) => {
  if (!Object.is(expected, actual)) throw new Error(`expected ${String(expected)}, found ${String(actual)}`);
};

globalThis.assertThrows = (body, type) => {
  try {
    body();
  } catch (error) {
    return assertEquals(type, error.constructor);
  }
  throw new Error(`expected a ${type.name}`);
};
