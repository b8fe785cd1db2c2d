// Sends and receives only what changed since the last call. The other half is ui/delta.py.

import { toJson } from "./calls.js";

/** @import { Change, Delta, Edit } from "./payloads.js" */

/**
 * Wraps a call that `Deltas` answers. Its replies share their unchanged parts, so they must not be altered.
 * @template Reply
 * @param {(edit: Edit) => Promise<Delta | null>} call
 * @returns {(request: unknown) => Promise<Reply>}
 */
export function byDeltas(call) {
  /** @type {{name: string | null, text: string, reply: Reply} | null} */
  let last = null;
  return async (request) => {
    const [text, before] = [toJson(request), last];
    last = null;
    const followed = before?.name ? await call({ after: before.name, ...edited(before.text, text) }) : null;
    const delta = followed ?? (await call({ after: null, head: 0, tail: 0, text }));
    if (!delta) throw new Error("The app did not take the whole request.");
    last = { name: delta.name, text, reply: changed(followed ? before?.reply : {}, delta.change) };
    return last.reply;
  };
}

/**
 * The part of `text` that is not in `old`, and how much of each end they share. No surrogate pair is split.
 * @param {string} old
 * @param {string} text
 */
export function edited(old, text) {
  const most = Math.min(old.length, text.length);
  const splitsPair = (/** @type {number} */ at) => (text.charCodeAt(at) & 0xfc00) === 0xdc00;
  let [head, tail] = [0, 0];
  while (head < most && old.charCodeAt(head) === text.charCodeAt(head)) head++;
  if (splitsPair(head)) head--;
  while (head + tail < most && old.charCodeAt(old.length - 1 - tail) === text.charCodeAt(text.length - 1 - tail))
    tail++;
  if (splitsPair(text.length - tail)) tail--;
  return { head, tail, text: text.slice(head, text.length - tail) };
}

/**
 * @param {any} old any JSON value
 * @param {Change} change
 * @returns {any}
 */
export function changed(old, { value, items, head = 0, tail = 0, keys, gone = [] }) {
  if (items) return old.slice(0, head).concat(items, old.slice(old.length - tail));
  if (!keys) return value;
  const fresh = { ...old };
  for (const key of gone) delete fresh[key];
  for (const [key, change] of Object.entries(keys)) fresh[key] = changed(old[key], change);
  return fresh;
}
