import assert from "node:assert/strict";
import { test } from "node:test";
import { columnsIn, NO_SOURCE, withDrop, without } from "../../../vlm_inspector/ui/tabs/dataset/sources.js";

const files = (...names) => names.map((name) => ({ name, path: `/uploads/${name}` }));

test("a drop replaces only its namesakes, and is later than the rest", () => {
  const first = withDrop(NO_SOURCE, files("a.zip", "b.zip")).source;
  const { source, replaced } = withDrop(first, files("a.zip", "c.zip"));
  assert.deepEqual(replaced, ["a.zip"]);
  assert.deepEqual(
    source.uploads.map(({ name, drop }) => `${name} ${drop}`),
    ["b.zip 1", "a.zip 2", "c.zip 2"],
  );
});

test("a media folder stays with its files, and goes with them", () => {
  const atPath = { ...NO_SOURCE, path: "rows.jsonl", media_root: "pictures" };
  const dropped = withDrop(atPath, files("a.jsonl")).source;
  assert.deepEqual([dropped.path, dropped.media_root], ["", ""]);
  const { source } = withDrop({ ...dropped, media_root: "coco" }, files("coco.zip"));
  assert.equal(without(source, source.uploads.slice(1)).media_root, "coco");
  assert.deepEqual(without(source, source.uploads), NO_SOURCE);
});

test("columns are pairs", () => {
  assert.deepEqual(columnsIn(" question = q, image=a=b,"), { question: "q", image: "a=b" });
  assert.equal(columnsIn("question"), null);
});
