// @one-mode
// Node visits each set-cookie on its own. scriptc 0.1.7 joins them into "a, b".
const headers = new Response(null).headers;
headers.append("set-cookie", "a");
headers.append("set-cookie", "b");
headers.forEach((value) => console.log(value));
