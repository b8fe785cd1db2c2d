import assert from "node:assert/strict";
import { test } from "node:test";
import { Slot, Store } from "../../../vlm_inspector/ui/static/state.js";

const opening = Object.freeze({
  recipe: "one",
  options: Object.freeze({ tiles: 2 }),
  draft: "first",
  found: [],
  tab: "inspect",
  slots: Object.freeze({}),
});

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

test("a run of typing is undone together, and a step alone", () => {
  const store = new Store(opening);
  for (const draft of ["a", "ab", "abc"]) store.update({ draft }, "field");
  store.step("the example", { draft: "example", tab: "compare" });
  store.undo();
  assert.deepEqual([store.state.draft, store.state.tab], ["abc", "inspect"]);
  store.undo();
  assert.equal(store.state.draft, "first");
  store.redo();
  store.redo();
  assert.deepEqual([store.state.draft, store.state.tab], ["example", "compare"]);
});

test("Undo leaves the slots that its step did not touch", () => {
  const store = new Store(opening);
  const [columns, audit] = [new Slot(store, "columns", []), new Slot(store, "audit", "none")];
  store.step("the column", columns.to(["two"]));
  store.set(audit.to("running"));
  store.undo();
  assert.deepEqual([columns.value, audit.value], [[], "running"]);
  assert.equal(store.current.draft, "first");
});

test("an audit's findings go with an edit, and come back with Undo", () => {
  const store = new Store(opening);
  store.step("the row", { draft: "row", found: ["duplicate-row"] });
  store.set({ tab: "compare" });
  assert.deepEqual(store.current.found, ["duplicate-row"]);
  store.setOptions({ tiles: 3 });
  assert.deepEqual(store.current.found, []);
  store.undo();
  assert.deepEqual(store.current.found, ["duplicate-row"]);
});
