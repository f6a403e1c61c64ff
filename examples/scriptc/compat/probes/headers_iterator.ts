const headers = new Response(null, { headers: { b: "2", a: "1" } }).headers;
for (const [name, value] of headers) console.log(`${name}: ${value}`);
