// @one-mode
// @ts-nocheck
// Node converts both arguments before it checks the name. scriptc 0.1.7 throws without converting the value.
const headers = new Response(null).headers;
const value: unknown = { toString: () => { console.log("converted"); return "v"; } };
try {
  headers.append("", value);
} catch (error) {
  if (error instanceof Error) console.log(error.name);
}
