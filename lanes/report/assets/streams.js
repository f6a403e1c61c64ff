// What a program or a compiler printed. Nothing scrolls out of sight: a button says how much more there is.

const FIRST_LINES = 4;
const LAST_LINES = 12;

/** `start` is the offset of the bytes in their stream. */
function dumpOf(bytes, start = 0) {
  if (!isBinary(bytes)) return linesOf(bytes).map((line) => () => visibleLine(lettersOf(line)));
  return hexOffsets(bytes.length).map((at) => () => [
    h("span.quiet", hex(start + at, 4)),
    "  ",
    hexRow([...bytes.slice(at, at + HEX_WIDTH)]),
  ]);
}

const lineView = (line) => h("div", line());

function linesView(lines) {
  const block = h("pre");
  return [block, paged(block, lines, lineView)];
}

/** A compiler's first error matters most, but a traceback ends with its cause. */
function logView(text) {
  const lines = linesOf(text).map((line) => () => line);
  return abridgedView(lines, PAGE);
}

/** The first lines and the last, with a button between them for the rest. */
function abridgedView(lines, first = FIRST_LINES) {
  const middle = lines.slice(first, -LAST_LINES);
  if (middle.length < 3) return h("pre", lines.map(lineView));
  const click = () => gap.replaceWith(...middle.map(lineView));
  const gap = h("div", h("button.more", { click }, "Show the lines between"));
  return h("pre", lines.slice(0, first).map(lineView), gap, lines.slice(-LAST_LINES).map(lineView));
}

/** `part` says which of the stream's bytes follow, unless all do. */
function streamCaption(name, stream, part) {
  // A report can come from anywhere: link to nothing but a file below its own folder.
  const file =
    /^(\w[\w.-]*\/)*\w+$/.test(stream.file ?? "") && h("a", { href: stream.file, download: "" }, "all of it");
  const cut = part && [`, ${part} shown`, file && ["; ", file]];
  return h("p.quiet", { title: `SHA-256 ${stream.sha256}` }, `${name}: ${counted(stream.size, "byte")}`, cut);
}

/** A stream's first bytes and its last. The first are all of it, where the report has all of it. */
function endsOf(stream) {
  const [head, tail] = [stream.head, stream.tail].map((text) => atob(text ?? ""));
  return head.length + tail.length >= stream.size ? [head + tail, ""] : [head, tail];
}

function isInLog(stream, log) {
  const [bytes] = endsOf(stream);
  return bytes.length >= stream.size && Boolean(log?.includes(new TextDecoder().decode(Uint8Array.from(codesOf(bytes))).trim()));
}

/** A stream's first bytes, and a link to the file that has them all. */
function streamView(name, stream) {
  if (!stream) return null;
  if (!stream.size) return h("p.quiet", `${name}: empty`);
  const [bytes] = endsOf(stream);
  const part = stream.size > bytes.length && `the first ${figure(bytes.length)}`;
  return [streamCaption(name, stream, part), linesView(dumpOf(bytes))];
}

/** A stream's last lines, after its first few: a panic's message stands before its stack trace. */
function streamEndView(name, stream) {
  const [head, tail] = endsOf(stream);
  if (head.length >= stream.size) return [streamCaption(name, stream), abridgedView(dumpOf(head))];
  if (!tail) return streamView(name, stream);
  const omitted = counted(stream.size - head.length - tail.length, "byte");
  const gap = () => h("span.quiet", `⋯ ${omitted} left out ⋯`);
  const lines = [...dumpOf(head), gap, ...dumpOf(tail, stream.size - tail.length)];
  return [streamCaption(name, stream, "the start and the end"), abridgedView(lines)];
}
