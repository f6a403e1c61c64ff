// Shows a program's bytes, as text in which none is invisible or as hex. Bytes are strings of 0 to 255 here.

const LETTER = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^]/g;
const HIDDEN = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/u;
const HEX_WIDTH = 8;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

const lettersOf = (bytes) => bytes.match(LETTER) ?? [];
const linesOf = (bytes) => bytes.match(/[^\n]*\n|[^\n]+/g) ?? [];
const codesOf = (bytes) => Array.from(bytes, (byte) => byte.charCodeAt(0));

/** The letter that the bytes spell in UTF-8, if they do. */
function decoded(bytes) {
  if (bytes < "\x80") return bytes;
  try {
    return utf8.decode(Uint8Array.from(codesOf(bytes)));
  } catch {
    return null;
  }
}

/** An excerpt may begin and end inside a letter, which does not make it binary. */
function isBinary(bytes) {
  const letters = lettersOf(bytes);
  return bytes.includes("\0") || letters.slice(3, -3).some((letter) => decoded(letter) === null);
}

/** One line. The letters from `from` up to `to` are marked. */
function visibleLine(letters, from = 0, to = 0) {
  const end = letters.findLastIndex((letter) => !" \r\n".includes(letter));
  const nodes = letters.map((bytes, index) => {
    const letter = decoded(bytes);
    if (letter === null)
      return h(
        "span.escape",
        codesOf(bytes).map((code) => `\\x${hex(code)}`),
      );
    if (letter === "\n") return h("span.blank", "↵");
    if (letter === " ") return index > end || (index >= from && index < to) ? h("span.blank", "·") : " ";
    return HIDDEN.test(letter) ? h("span.escape", escapeOf(letter)) : letter;
  });
  const line = h(
    "span",
    nodes.slice(0, from),
    to > from && h("mark", nodes.slice(from, to)),
    nodes.slice(to),
  );
  line.normalize();
  return line;
}

/** The row of a hex dump that begins at `at`. Bytes that `other` does not have there are marked. */
function hexRow(bytes, at, other = bytes) {
  const codes = codesOf(bytes.slice(at, at + HEX_WIDTH));
  const marked = (text, index) => (bytes[at + index] === other[at + index] ? text : h("mark", text));
  const letters = codes.map((code) => (code > 0x20 && code < 0x7f ? String.fromCharCode(code) : "."));
  const padding = "   ".repeat(HEX_WIDTH - codes.length);
  return [
    codes.map((code, index) => [marked(hex(code), index), " "]),
    padding,
    " ",
    h("span.quiet", letters.map(marked)),
  ];
}

const hexOffsets = (length) =>
  Array.from({ length: Math.ceil(length / HEX_WIDTH) }, (_, row) => row * HEX_WIDTH);

/** A stream of the evidence: its first bytes, and a link to the file that has them all. */
function streamView(name, stream) {
  if (!stream) return null;
  if (!stream.size) return h("p.quiet", `${name}: empty`);
  const bytes = atob(stream.head ?? "");
  const lines = isBinary(bytes)
    ? hexOffsets(bytes.length).map((at) => [h("span.quiet", hex(at, 4)), "  ", hexRow(bytes, at)])
    : linesOf(bytes).map((line) => visibleLine(lettersOf(line)));
  // A report can come from anywhere: link to nothing but a file below its own folder.
  const file =
    /^(\w[\w.-]*\/)*\w+$/.test(stream.file ?? "") && h("a", { href: stream.file, download: "" }, "all of it");
  const cut = stream.size > bytes.length && [
    `, the first ${figure(bytes.length)} shown`,
    file && ["; ", file],
  ];
  return [
    h("p.quiet", { title: `SHA-256 ${stream.sha256}` }, `${name}: ${counted(stream.size, "byte")}`, cut),
    h(
      "pre",
      { tabindex: 0 },
      lines.map((line) => h("div", line)),
    ),
  ];
}
