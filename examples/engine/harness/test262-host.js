// Makes Node a Test262 host: runs one file in a new realm, as a script or with --module as a module,
// and reports an uncaught error as "PHASE: TYPE: message".
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const file = path.resolve(process.argv.at(-1));

function fail(phase, error) {
  fs.writeSync(2, `${phase}: ${error?.constructor?.name}: ${error?.message ?? String(error)}\n`);
  process.exit(1);
}

function during(phase, step) {
  try {
    return step();
  } catch (error) {
    fail(phase, error);
  }
}

function createRealm() {
  const context = vm.createContext(vm.constants.DONT_CONTEXTIFY);
  const modules = new Map();

  function load(filename, type) {
    const key = `${type}:${filename}`;
    if (!modules.has(key)) {
      const text = fs.readFileSync(filename, "utf8");
      const source = type === "json" ? `export default JSON.parse(${JSON.stringify(text)});` : text;
      if (type === "json") context.JSON.parse(text);
      modules.set(key, new vm.SourceTextModule(source, { context, identifier: filename, importModuleDynamically }));
    }
    return modules.get(key);
  }

  const resolve = (specifier, from, attributes) =>
    load(path.resolve(path.dirname(from.identifier ?? file), specifier), attributes?.type);

  // One at a time, since two imports may share a part of their graphs.
  let linking = Promise.resolve();
  function link(module) {
    const linker = (specifier, from, { attributes }) => resolve(specifier, from, attributes);
    const linked = linking.then(() => module.status === "unlinked" && module.link(linker));
    linking = linked.catch(() => {});
    return linked;
  }

  async function importModuleDynamically(specifier, from, attributes) {
    const module = resolve(specifier, from, attributes);
    await link(module);
    await module.evaluate();
    return module;
  }

  const compile = (text) => new vm.Script(text, { filename: file, importModuleDynamically });
  const $262 = Object.assign(new context.Object(), {
    createRealm: () => createRealm().$262,
    detachArrayBuffer: (buffer) => void (buffer.detached || structuredClone(buffer, { transfer: [buffer] })),
    evalScript: (text) => vm.runInContext(text, context),
    gc,
    global: context,
  });
  const print = (value) => void fs.writeSync(1, `${value}\n`);
  for (const [name, value] of Object.entries({ $262, print })) {
    Object.defineProperty(context, name, { value, writable: true, configurable: true });
  }
  return { $262, context, compile, load, link };
}

process.on("unhandledRejection", () => {}); // the language does not make this an error

const realm = createRealm();
if (process.argv.includes("--module")) {
  const module = during("parse", () => realm.load(file));
  realm
    .link(module)
    .catch((error) => fail("resolution", error))
    .then(() => module.evaluate())
    .catch((error) => fail("runtime", error));
} else {
  const script = during("parse", () => realm.compile(fs.readFileSync(file, "utf8")));
  during("runtime", () => script.runInContext(realm.context, { displayErrors: false }));
}
