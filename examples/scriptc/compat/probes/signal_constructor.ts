// @ts-nocheck: the declarations have no constructor, and Node has one that throws.
try {
  new AbortSignal();
} catch (error) {
  if (error instanceof Error) console.log(error.name);
}
