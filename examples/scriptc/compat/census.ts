// Prints the versions of this Node, and each member that reflection finds in a slice of fetch.
const members = new Set<string>();

// Of the symbols, only the language's own and the registered ones are open to programs.
function nameOf(key: string | symbol): string | undefined {
  if (typeof key === "string") return key;
  const open = key.description?.startsWith("Symbol.") || Symbol.keyFor(key) !== undefined;
  return open ? `[${key.description}]` : undefined;
}

function add(prefix: string, holder: object, hidden: string[] = []): void {
  for (const name of Reflect.ownKeys(holder).map(nameOf)) {
    if (name !== undefined && !hidden.includes(name)) members.add(`${prefix}.${name}`);
  }
}

for (const family of [Headers, AbortController, AbortSignal]) {
  add(`${family.name}.static`, family, ["length", "name", "prototype"]);
  for (let holder = family.prototype; holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    add(family.name, holder);
  }
}
console.log(JSON.stringify({ versions: process.versions, members: [...members] }));
