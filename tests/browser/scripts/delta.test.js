import assert from "node:assert/strict";
import { test } from "node:test";
import { byDeltas, changed, edited } from "../../../vlm_inspector/ui/static/delta.js";

/** Every text of up to three letters. The first two emoji share their first half, and the last two their second. */
function texts(length = 3) {
  return length
    ? ["", ...texts(length - 1).flatMap((rest) => ["a", "b", "😁", "😀", "🈀"].map((letter) => letter + rest))]
    : [""];
}

test("an edit rebuilds the text and splits no pair", () => {
  const all = texts();
  for (const old of all) {
    for (const fresh of all) {
      const { head, tail, text } = edited(old, fresh);
      assert.equal(old.slice(0, head) + text + old.slice(old.length - tail), fresh);
      assert.ok(text.isWellFormed() && head + tail <= old.length);
    }
  }
});

test("a keystroke sends one letter", () => {
  assert.deepEqual(edited("one three", "one tthree"), { head: 5, tail: 4, text: "t" });
});

test("a change leaves the old reply as it was, and shares the rest", () => {
  const old = Object.freeze({ ids: Object.freeze([1, 2, 3]), same: {}, stale: 1 });
  const fresh = changed(old, {
    keys: { ids: { head: 1, tail: 1, items: [8, 9] }, added: { value: null } },
    gone: ["stale"],
  });
  assert.deepEqual(fresh, { ids: [1, 8, 9, 3], same: {}, added: null });
  assert.equal(fresh.same, old.same);
});

test("the whole request is sent again once the server has forgotten, or after a failure", async () => {
  const whole = (value) => ({ name: "last", change: { value } });
  const [replies, sent] = [[whole(1), null, whole(2), new Error("busy"), whole(3)], []];
  const call = byDeltas(async ({ after, text }) => {
    sent.push(`${after}:${text}`);
    if (replies[0] instanceof Error) throw replies.shift();
    return replies.shift();
  });
  assert.deepEqual([await call("a"), await call("ab")], [1, 2]);
  await assert.rejects(call("abc"), /busy/);
  assert.equal(await call("abc"), 3);
  assert.deepEqual(sent, ['null:"a"', "last:b", 'null:"ab"', "last:c", 'null:"abc"']);
});
