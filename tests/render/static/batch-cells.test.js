import assert from "node:assert/strict";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import { Cells, TONES, unpacked } from "../../../vlm_inspector/render/static/batch-cells.js";

/** One line: a row of four tokens, the second a placeholder, then two of padding. The last pad has a label. */
function batch() {
  const labels = { role: "labels", values: Int32Array.of(-100, -100, 1, 2, -100, 1) };
  const facts = { lines: 1, width: 6, placements: [{ row: 0, line: 0, start: 0, stop: 4 }] };
  const picture = { lengths: [6], pieces: { 1: " a\n\u200b", 2: [0xe4, 0x0b] } };
  return { labels, cells: new Cells(facts, [{ visual: [[1, 2]] }], picture, [labels]) };
}

test("packed values are the sums of their steps", async () => {
  const packed = deflateSync(Int32Array.of(5, 1, -106)).toString("base64");
  assert.deepEqual([...(await unpacked(packed))], [5, 6, -100]);
});

test("a label on padding is painted as a fault", () => {
  const { cells, labels } = batch();
  assert.deepEqual(
    [...cells.tones(labels)].map((tone) => TONES[tone]),
    ["off", "off", "trained", "trained", "padding", "fault"],
  );
});

test("the search for labels goes from stretch to stretch, and round again", () => {
  const next = (column) => batch().cells.nextTrained({ line: 0, column }).column;
  assert.deepEqual([0, 2, 5].map(next), [2, 5, 2]);
});

test("a cell spells out what cannot be seen", () => {
  const { cells, labels } = batch();
  assert.deepEqual(
    [0, 2, 3].map((at) => cells.word(labels, at)),
    ["-100", "·a↵U+200B", "E4 0B"],
  );
});
