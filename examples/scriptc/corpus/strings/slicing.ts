const triple = "aarch64-linux-musl";
console.log(triple.slice(-4), triple.slice(8, -5), triple.substring(13, 8), `[${triple.slice(40)}]`);
console.log(triple.indexOf("-"), triple.lastIndexOf("-"), triple.indexOf("gnu"));
console.log(triple.startsWith("aarch"), triple.endsWith("gnu"), triple.includes("linux"));
console.log(triple.split("-").join(" / "), "a,,b,".split(",").length);
