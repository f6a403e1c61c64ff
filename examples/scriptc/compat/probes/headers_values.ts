// @ts-nocheck: scriptc's own declarations lack this member.
const headers = new Response(null, { headers: { b: "2", a: "1" } }).headers;
for (const item of headers.values()) console.log(`${item}`);
