// A file belongs to its marker. These edits keep each file's `place`, and the order of the files, in step with the text.

/** @import { EditorFile, EditorSample } from "../../static/payloads.js" */

/** @param {string} text */
const markersIn = (text) => [...text.matchAll(/<(image|video)>/g)];

/** @param {EditorSample} draft */
function allMarkers({ turns }) {
  return turns.flatMap(({ text }, turn) =>
    markersIn(text).map(({ 0: marker, 1: kind, index }) => ({ kind, turn, from: index, to: index + marker.length })),
  );
}

/**
 * What the user typed into a turn. Among markers that look alike, only the caret tells which one went.
 * @param {EditorSample} draft
 * @param {number} turn
 * @param {string} text
 * @param {number} caret
 */
export function withText(draft, turn, text, caret = text.length) {
  const old = draft.turns[turn].text;
  const most = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (tail < Math.min(most, text.length - caret) && old[old.length - 1 - tail] === text[text.length - 1 - tail])
    tail++;
  while (head + tail < most && old[head] === text[head]) head++;
  return settled(spliced(draft, turn, head, old.length - tail, text.slice(head, text.length - tail)));
}

/**
 * The files of its markers go with it.
 * @param {EditorSample} draft
 * @param {number} turn
 */
export function withoutTurn(draft, turn) {
  const markers = allMarkers(draft);
  const files = draft.files.filter(({ place }) => place == null || markers[place]?.turn !== turn);
  const emptied = spliced({ ...draft, files }, turn, 0, draft.turns[turn].text.length, "");
  const renumbered = emptied.files.map((file) => {
    const own = file.last_turn ?? -1;
    return own < turn ? file : { ...file, last_turn: own === turn ? null : own - 1 };
  });
  return { ...emptied, files: renumbered, turns: emptied.turns.toSpliced(turn, 1) };
}

/**
 * Its own marker goes with it.
 * @param {EditorSample} draft
 * @param {number} index
 */
export function withoutFile(draft, index) {
  const marker = allMarkers(draft)[draft.files[index].place ?? -1];
  const fewer = { ...draft, files: draft.files.toSpliced(index, 1) };
  if (!marker) return fewer;
  const { turn, from, to } = marker;
  return spliced(fewer, turn, from, to + Number(draft.turns[turn].text[to] === "\n"), "");
}

/**
 * The file takes a marker that has none, or else gets a new one.
 * @param {EditorSample} draft
 * @param {EditorFile} file is new, or one of the draft's that has lost its marker
 */
export function withMarked(draft, file) {
  const others = { ...draft, files: draft.files.filter((other) => other !== file) };
  const free = freePlaces(others).find(({ kind }) => kind === file.kind);
  if (free) return inOrder(others, [...others.files, { ...file, place: free.place }]);
  const spot = spotForMarker(draft, file);
  if (!spot) return inOrder(others, [...others.files, { ...file, place: null }]);
  return withMarked(spliced(others, spot.turn, spot.at, spot.at, `<${file.kind}>\n`), file);
}

/**
 * New files take the markers of those that go, as far as their kinds agree.
 * @param {EditorSample} draft
 * @param {EditorFile[]} added
 * @param {(file: EditorFile) => boolean} goes
 */
export function withFiles(draft, added, goes = () => false) {
  const waiting = [...added];
  const files = draft.files.map((file) => {
    const at = goes(file) && file.place != null ? waiting.findIndex(({ kind }) => kind === file.kind) : -1;
    return at < 0 ? file : { ...waiting.splice(at, 1)[0], place: file.place };
  });
  let fresh = { ...draft, files };
  while (fresh.files.some(goes)) fresh = withoutFile(fresh, fresh.files.findIndex(goes));
  return waiting.reduce(withMarked, fresh);
}

/**
 * After the markers of the turn that it was in. For a new file: in the last question if that is still empty; else after
 * the last marker, or at the start of the first question.
 * @param {EditorSample} draft
 * @param {EditorFile} file
 */
function spotForMarker(draft, { last_turn }) {
  const { turns } = draft;
  const own = turns[last_turn ?? -1] ? last_turn : null;
  const [first, last] = [turns.findIndex(isQuestion), turns.findLastIndex(isQuestion)];
  if (own == null && last < 0) return null;
  if (own == null && !turns[last].text) return { turn: last, at: 0 };
  const marker = allMarkers(draft).findLast(({ turn }) => own == null || turn === own);
  if (!marker) return { turn: own ?? first, at: 0 };
  return { turn: marker.turn, at: marker.to + Number(turns[marker.turn].text[marker.to] === "\n") };
}

/** @param {{role: string}} turn */
const isQuestion = ({ role }) => role === "user";

/**
 * Replaces a stretch of a turn's text. The files of the markers in it lose their place.
 * @param {EditorSample} draft
 * @param {number} turn
 * @param {number} from
 * @param {number} to
 * @param {string} insertion
 * @returns {EditorSample}
 */
function spliced(draft, turn, from, to, insertion) {
  const old = draft.turns[turn].text;
  const text = old.slice(0, from) + insertion + old.slice(to);
  const fresh = { ...draft, turns: draft.turns.with(turn, { ...draft.turns[turn], text, written: null }) };
  const [before, after] = [old.slice(0, from), old.slice(to)].map((part) => markersIn(part).length);
  const [removed, added] = [old, text].map((whole) => markersIn(whole).length - before - after);
  if (!removed && !added) return fresh;
  const first = before + allMarkers(draft).filter((marker) => marker.turn < turn).length;
  const files = draft.files.map((file) => {
    if (file.place == null || file.place < first) return file;
    if (file.place < first + removed) return { ...file, place: null, last_turn: turn };
    return { ...file, place: file.place + added - removed };
  });
  return inOrder(fresh, files);
}

/**
 * Files that have no marker take those that have no file, so a marker that is cut and pasted brings its file along.
 * @param {EditorSample} draft
 */
function settled(draft) {
  if (draft.files.every(({ place }) => place != null)) return draft;
  const free = freePlaces(draft);
  const files = draft.files.map((file) => {
    const at = file.place == null ? free.findIndex(({ kind }) => kind === file.kind) : -1;
    return at < 0 ? file : { ...file, place: free.splice(at, 1)[0].place };
  });
  return files.every((file, at) => file === draft.files[at]) ? draft : inOrder(draft, files);
}

/** @param {EditorSample} draft */
function freePlaces(draft) {
  const taken = new Set(draft.files.map(({ place }) => place));
  return allMarkers(draft).flatMap(({ kind }, place) => (taken.has(place) ? [] : { kind, place }));
}

/**
 * @param {EditorSample} draft
 * @param {EditorFile[]} files
 * @returns {EditorSample}
 */
function inOrder(draft, files) {
  const rank = (/** @type {EditorFile} */ { place }) => place ?? Number.MAX_SAFE_INTEGER;
  return { ...draft, files: files.toSorted((one, other) => rank(one) - rank(other)) };
}
