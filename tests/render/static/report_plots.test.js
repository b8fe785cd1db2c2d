import assert from "node:assert/strict";
import { test } from "node:test";
import { percent, ticksUpTo } from "../../../vlm_inspector/render/static/report_plots.js";

test("a small share keeps a decimal", () => {
  assert.deepEqual([0, 0.001, 0.0949, 0.1, 1].map(percent), ["0%", "0.1%", "9.5%", "10%", "100%"]);
});

test("an axis has at most six round ticks, all within it", () => {
  assert.deepEqual(ticksUpTo(4095), [0, 1000, 2000, 3000, 4000]);
  for (let top = 0; top < 5000; top++) {
    const ticks = ticksUpTo(top);
    assert.ok(ticks.length <= 6 && ticks.at(-1) <= top, String(top));
  }
});
