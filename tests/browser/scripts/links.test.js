import assert from "node:assert/strict";
import { test } from "node:test";
import { linkTo, readLink } from "../../../vlm_inspector/ui/static/links.js";

const draft = (text) => ({ mode: "turns", turns: [{ role: "user", text }], files: [] });
const options = [{ name: "template" }, { name: "tokenizer", checkpoint: true }];
const start = {
  recipes: [
    { name: "usual", options },
    { name: "other", options },
  ],
  examples: { chart: { recipe: null, draft: draft("chart") }, cut: { recipe: "other", draft: draft("cut") } },
  state: { recipe: "usual", options: { template: "given" }, draft: draft("chart") },
  checkpoints: ["known/model"],
};

test("without a query the page opens as the app was started", () => {
  assert.deepEqual(readLink(start, ""), { state: start.state, unused: [] });
});

test("a link leads back to its state, whatever a value holds", () => {
  for (const template of ["", "a=b&set=c", "两\n行 #1+%"]) {
    const state = { recipe: "other", options: { template, tokenizer: "known/model" }, draft: draft("cut") };
    const { query, missing } = linkTo(start, state);
    assert.deepEqual(missing, []);
    assert.deepEqual(readLink(start, query), { state, unused: [] });
  }
});

test("an example brings its recipe, and the opening options stay behind", () => {
  assert.deepEqual(readLink(start, "?example=cut").state, { recipe: "other", options: {}, draft: draft("cut") });
});

test("what cannot be used is named, and a link chooses no checkpoint", () => {
  const parts = ["example=constructor", "recipe=gone", "set=tokenizer=/a/folder", "set=unknown=1", "set=bare"];
  assert.deepEqual(readLink(start, parts.join("&")), {
    state: start.state,
    unused: parts.map((part) => part.replace("set=", "")),
  });
});

test("a link says what it leaves out", () => {
  const state = { recipe: "usual", options: { tokenizer: "/mine" }, draft: draft("typed") };
  assert.deepEqual(linkTo(start, state), { query: "recipe=usual", missing: ["tokenizer", "your own sample"] });
});
