// Node prints ff. scriptc 0.1.7 refuses a radix in a static build (SC2012).
console.log((255).toString(16));
