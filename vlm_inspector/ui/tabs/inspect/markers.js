// Keeps the markers in a conversation and its files in step.

/** @import { EditorFile, EditorSample, Turn } from "../../static/payloads.js" */

const marker = (/** @type {string} */ kind) => `<${kind}>`;

/**
 * The turns with one more marker, or one fewer, for as long as their count differs from the files'.
 * @param {Turn[]} turns
 * @param {EditorFile[]} files
 */
export function withMarkers(turns, files) {
  const edited = turns.map((turn) => ({ ...turn }));
  const first = edited.find(({ role }) => role === "user");
  for (const kind of ["video", "image"]) {
    const typed = edited.reduce((sum, { text }) => sum + text.split(marker(kind)).length - 1, 0);
    let missing = files.filter((file) => file.kind === kind).length - typed;
    if (missing > 0 && first) rewrite(first, `${marker(kind)}\n`.repeat(missing) + first.text);
    const lastMarker = new RegExp(`^(.*)${marker(kind)}\\n?`, "s");
    for (const turn of edited.toReversed()) {
      for (; missing < 0 && turn.text.includes(marker(kind)); missing++)
        rewrite(turn, turn.text.replace(lastMarker, "$1"));
    }
  }
  return edited;
}

/**
 * @param {Turn} turn
 * @param {string} text
 */
function rewrite(turn, text) {
  turn.text = text;
  turn.written = null;
}

/**
 * The n-th marker of a kind takes the n-th file of that kind; files without a marker come last.
 * @param {Turn[]} turns
 * @param {EditorFile[]} files
 */
export function inMarkerOrder(turns, files) {
  const left = [...files];
  const marked = turns
    .flatMap(({ text }) => text.match(/<image>|<video>/g) ?? [])
    .flatMap((typed) => {
      const at = left.findIndex(({ kind }) => marker(kind) === typed);
      return at < 0 ? [] : left.splice(at, 1);
    });
  return [...marked, ...left];
}

/**
 * The sample as the text of a LLaVA row.
 * @param {EditorSample} draft
 */
export function asRow({ turns, files }) {
  /** @type {Record<string, unknown>} */
  const row = {};
  for (const kind of new Set(files.map((file) => file.kind))) {
    const names = files.filter((file) => file.kind === kind).map(({ name }) => name);
    row[kind] = names.length > 1 ? names : names[0];
  }
  const speakers = new Map(Object.entries({ user: "human", assistant: "gpt" }));
  row.conversations = turns.map(({ role, text }) => ({ from: speakers.get(role) ?? role, value: text }));
  return JSON.stringify(row, null, 2);
}
