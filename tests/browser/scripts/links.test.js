import assert from "node:assert/strict";
import { test } from "node:test";
import { packed, readLink, travelling, unpacked } from "../../../vlm_inspector/ui/static/links.js";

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

test("a fragment leads back to what it was made from, and one that is cut short is refused", async () => {
  const linked = { draft: draft("a=b&set=c 两\n行 #1+% 🎈".repeat(9)) };
  const fragment = await packed(linked);
  assert.match(fragment, /^#sample=[\w-]+$/);
  assert.deepEqual(await unpacked(fragment), linked);
  await assert.rejects(unpacked(fragment.slice(0, -8)));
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

test("only a checkpoint on offer travels", () => {
  const choice = (tokenizer) => ({ recipe: "usual", options: { template: "own", tokenizer } });
  assert.deepEqual(travelling(start, choice("known/model")).choice, choice("known/model"));
  assert.deepEqual(travelling(start, choice("/mine")), {
    choice: { recipe: "usual", options: { template: "own" } },
    names: ["tokenizer"],
    unused: ["tokenizer=/mine"],
  });
  assert.deepEqual(travelling(start, { recipe: "my_recipe.py", options: {} }).unused, ["recipe=my_recipe.py"]);
});
