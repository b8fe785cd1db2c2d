import assert from "node:assert/strict";
import { test } from "node:test";
import { itemAt, Sequence, touches } from "../../../vlm_inspector/render/static/sequence.js";

const WHOLE = [0, 0, 1, 1];
const PLACE = { media: 0, frame: 0, grid: 0 };

/** Two tokens of text, an image of 2 by 2 patches with a newline after each row, and an answer of three tokens. */
function sequenceOf(changes = {}, findings = []) {
  const patches = { columns: 2, rows: 2, overhang: 0, pooled: false, newline: true };
  const encoding = {
    tokens: [10, 11, 99, 12, 13, 14],
    runs: [{ index: 2, start: 2, count: 6, media: 0 }],
    spans: [
      [2, 0, "text"],
      [6, 0, "media"],
      [3, 1, "text"],
    ],
    blocks: [{ start: 2, stop: 8, patches, areas: [{ ...PLACE, box: WHOLE }] }],
    kept: [[0, 11]],
    trained: [[8, 11]],
    scored: [[8, 11]],
    retargets: {},
    shift: "none",
    special: [],
  };
  return new Sequence({ ...encoding, ...changes }, findings);
}

const positions = [...Array(11).keys()];

test("a stretch holds its start and not its stop", () => {
  assert.deepEqual(
    [1, 2, 3, 4].map((at) => touches([[2, 4]], at)),
    [false, true, true, false],
  );
  assert.equal(touches([], 0), false);
  assert.equal(itemAt([{ start: 2, stop: 4 }], 4), null);
});

test("a run stands for all its placeholders", () => {
  assert.deepEqual(
    positions.map((at) => sequenceOf().idAt(at)),
    [10, 11, 99, 99, 99, 99, 99, 99, 12, 13, 14],
  );
});

test("shifted labels aim at the next kept position", () => {
  const sequence = sequenceOf({
    shift: "left",
    kept: [
      [0, 2],
      [9, 11],
    ],
    retargets: { 10: 7 },
  });
  assert.deepEqual(
    [0, 1, 9, 10].map((at) => sequence.labelAt(at)),
    [-100, 13, 7, -100],
  );
  assert.equal(sequence.indexAt(9), 2);
});

test("each patch is seen by its own token, and a newline sees nothing", () => {
  const sequence = sequenceOf();
  assert.deepEqual(sequence.areasOf(6, 7)[0].box, [0.5, 0.5, 1, 1]);
  assert.deepEqual(sequence.areasOf(4, 5), []);
  for (const at of [2, 3, 5, 6])
    assert.deepEqual(sequence.seeing(PLACE, sequence.areasOf(at, at + 1)[0].box), [[at, at + 1]]);
});

test("a fold is split where a cut or a finding begins", () => {
  const { segments } = sequenceOf({ kept: [[0, 6]] }, [{ code: "x", positions: [[3, 6]] }]);
  assert.deepEqual(
    segments.map(({ start, fold }) => [start, fold]),
    [
      [0, false],
      [2, true],
      [3, true],
      [6, true],
      [8, false],
    ],
  );
});
