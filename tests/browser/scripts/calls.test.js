import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, latestOnly, toJson } from "../../../vlm_inspector/ui/static/calls.js";
import { Connection } from "../../../vlm_inspector/ui/static/connection.js";

test("of the calls that wait, only the last runs", async () => {
  const ran = [];
  await Promise.all([1, 2, 3].map(latestOnly(async (number) => ran.push(number))));
  assert.deepEqual(ran, [1, 3]);
});

test("a call gives its result, or throws why it has none", async () => {
  const replies = { good: '{"result": 0}', bad: '{"error": "No such row."}', down: null };
  const connection = new Connection(async () => ({ run: "1", hasLogin: false, isLetIn: true }));
  const api = connect(async (name) => replies[name], Object.keys(replies), connection);
  assert.equal(await api.good(), 0);
  await assert.rejects(api.bad(), /No such row/);
  await assert.rejects(api.down(), /did not take/);
});

test("half of a pair is replaced", () => {
  assert.equal(toJson(["\ud83d"]), '["\ufffd"]');
});
