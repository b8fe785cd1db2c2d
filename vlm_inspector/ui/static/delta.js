// Sends and receives only what changed since the last call. The other half is ui/delta.py.

/** Wraps a call that `Deltas` answers. Its replies share their unchanged parts, so they must not be altered. */
function byDeltas(call) {
  let last = null;
  return async (request) => {
    const [text, before] = [vi.toJson(request), last];
    last = null;
    const followed = before?.name && (await call({ after: before.name, ...edited(before.text, text) }));
    const { name, change } = followed || (await call({ text }));
    last = { name, text, reply: changed(followed ? before.reply : {}, change) };
    return last.reply;
  };
}

function edited(old, text) {
  const most = Math.min(old.length, text.length);
  const splitsPair = (at) => (text.charCodeAt(at) & 0xfc00) === 0xdc00;
  let [head, tail] = [0, 0];
  while (head < most && old.charCodeAt(head) === text.charCodeAt(head)) head++;
  if (splitsPair(head)) head--;
  while (head + tail < most && old.charCodeAt(old.length - 1 - tail) === text.charCodeAt(text.length - 1 - tail)) tail++;
  if (splitsPair(text.length - tail)) tail--;
  return { head, tail, text: text.slice(head, text.length - tail) };
}

function changed(old, { value, items, head, tail, keys, gone }) {
  if (items) return old.slice(0, head).concat(items, old.slice(old.length - tail));
  if (!keys) return value;
  const fresh = { ...old };
  for (const key of gone) delete fresh[key];
  for (const [key, change] of Object.entries(keys)) fresh[key] = changed(old[key], change);
  return fresh;
}
