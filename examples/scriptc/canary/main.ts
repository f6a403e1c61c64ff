// The language is memory-safe, so the fault comes through its foreign functions: memset fills 100 bytes of 8.
// @ffi: canary/ffi.json
declare function fill(bytes: Uint8Array, count: number): void;

fill(new Uint8Array(8), 100);
console.log("unharmed");
