import assert from "node:assert/strict";
import { test } from "node:test";
import { choiceOf, chosenOffer, offersByTrainer } from "../../../vlm_inspector/ui/static/choices.js";

const single = (name) => ({ name, model: name.toUpperCase(), trainer: "Zed", families: {}, options: [] });
const holder = {
  name: "holder",
  trainer: "able",
  families: { new: "New", old: "Old" },
  checkpoint_options: ["model", "template"],
  options: [{ name: "model", default: "old" }],
};
const offers = offersByTrainer([single("a"), holder, single("b")]);
const [newer, older] = offers.get("able");

test("a trainer offers its recipes, or its recipe's families", () => {
  const keys = [...offers].map(([trainer, models]) => [trainer, ...models.map(({ key }) => key)]);
  assert.deepEqual(keys, [
    ["able", "holder/new", "holder/old"],
    ["Zed", "a", "b"],
  ]);
});

test("the option model, or its default, is the chosen one", () => {
  const chosen = [{}, { model: "new" }, { model: "unknown" }].map((options) => chosenOffer(holder, options)?.title);
  assert.deepEqual(chosen, ["Old", "New", undefined]);
});

test("another model keeps the options that do not describe the checkpoint", () => {
  const options = { model: "new", template: "own", length: 9 };
  assert.deepEqual(choiceOf(newer, options).options, options);
  assert.deepEqual(choiceOf(older, options).options, { length: 9 });
});
