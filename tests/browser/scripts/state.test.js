import assert from "node:assert/strict";
import { test } from "node:test";
import { Store } from "../../../vlm_inspector/ui/static/state.js";

const opening = Object.freeze({ recipe: "one", options: Object.freeze({ tiles: 2 }), draft: {} });

test("a listener hears the state at once, and each change with its source", () => {
  const [store, heard] = [new Store(opening), []];
  store.subscribe(({ recipe }, source) => heard.push([recipe, source]));
  store.update({ recipe: "two" }, "menu");
  assert.deepEqual(heard, [
    ["one", undefined],
    ["two", "menu"],
  ]);
});

test("each recipe keeps its own options", () => {
  const store = new Store(opening);
  store.setOptions({ length: 9 });
  store.chooseRecipe("two");
  assert.deepEqual(store.state.options, {});
  store.chooseRecipe("one");
  assert.deepEqual(store.state.options, { tiles: 2, length: 9 });
});
