// Shows a program's bytes, as text in which none is invisible or as hex. Bytes are strings of 0 to 255 here.

const LETTER = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^]/g;
const HIDDEN = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/u;
const HEX_WIDTH = 8;
const OMISSION = "…"; // no byte, so it can stand among them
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

/** One line. `changed` says of each letter whether to mark it. */
function visibleLine(letters, changed = []) {
  const end = letters.findLastIndex((letter) => !" \r\n".includes(letter));
  function letterView(bytes, index) {
    if (bytes === OMISSION) return h("span.blank", OMISSION);
    const letter = decoded(bytes);
    if (letter === null)
      return h(
        "span.escape",
        codesOf(bytes).map((code) => `\\x${hex(code)}`),
      );
    if (letter === "\n") return h("span.blank", "↵");
    if (letter === " ") return index > end || changed[index] ? h("span.blank", "·") : " ";
    return HIDDEN.test(letter) ? h("span.escape", escapeOf(letter)) : letter;
  }
  const line = h("span");
  letters.forEach((bytes, index) => {
    if (changed[index] && !changed[index - 1]) line.append(h("mark"));
    (changed[index] ? line.lastChild : line).append(letterView(bytes, index));
  });
  line.normalize();
  return line;
}

/** A row of a hex dump, with the bytes marked that `others` does not have. A gap is undefined. */
function hexRow(bytes, others = bytes) {
  const marked = (text, index) => (!bytes[index] || bytes[index] === others[index] ? text : h("mark", text));
  const digits = bytes.map((byte) => (byte ? hex(byte.charCodeAt(0)) : "  "));
  const letters = bytes.map((byte) => (!byte ? " " : byte > " " && byte < "\x7f" ? byte : "."));
  return [
    digits.map((text, index) => [marked(text, index), " "]),
    "   ".repeat(HEX_WIDTH - bytes.length),
    " ",
    h("span.quiet", letters.map(marked)),
  ];
}

const hexOffsets = (length) =>
  Array.from({ length: Math.ceil(length / HEX_WIDTH) }, (_, row) => row * HEX_WIDTH);
