// @one-mode
// Node prints ["a",",","b"]. scriptc 0.1.7 throws a TypeError for a pattern with a group.
try {
  console.log("regexp.split", JSON.stringify("a,b".split(/(,)/)));
} catch (error) {
  if (error instanceof Error) console.log("regexp.split", error.name);
}
