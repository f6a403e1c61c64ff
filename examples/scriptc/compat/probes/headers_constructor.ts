const headers = new Headers();
console.log(headers.has("a"));
