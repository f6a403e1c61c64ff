// Runs a WASI program under Node, and reports a trap as wasmtime does: node run-wasi.mjs [--dir=FOLDER]... PROGRAM ARGS...
import { readFileSync, writeSync } from "node:fs";
import { WASI } from "node:wasi";

const args = process.argv.slice(2);
const preopens = { ".": "." };
while (args[0].startsWith("--dir=")) {
  const folder = args.shift().slice("--dir=".length);
  preopens[folder] = folder;
}
const wasi = new WASI({ version: "preview1", args, env: process.env, preopens, returnOnExit: true });
try {
  const module = new WebAssembly.Module(readFileSync(args[0]));
  process.exitCode = wasi.start(new WebAssembly.Instance(module, { wasi_snapshot_preview1: wasi.wasiImport }));
} catch (error) {
  // Of the RangeErrors, only an exhausted stack is a trap. The others say that Node has no memory.
  const trapped = error instanceof WebAssembly.RuntimeError || /call stack/.test(error.message);
  writeSync(2, `Error: failed to run main module \`${args[0]}\`\n\n${trapped ? "wasm trap: " : ""}${error.message}\n`);
  process.exitCode = trapped ? 134 : 1;
}
