// @one-mode
// Node strips the line ends around a value and prints "a". scriptc 0.1.7 throws a TypeError.
const headers = new Response(null).headers;
try {
  headers.set("name", "\na\n");
  console.log("Headers.set", headers.get("name"));
} catch (error) {
  if (error instanceof Error) console.log("Headers.set", error.name);
}
