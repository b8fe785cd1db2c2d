import assert from "node:assert/strict";
import { test } from "node:test";
import { byCause } from "../../../vlm_inspector/render/static/findings.js";

const grouped = (...findings) =>
  byCause(findings).map(({ cause, effects }) => [cause, ...effects].map(({ code }) => code).join(" "));

test("causes come worst first, and an effect stands once", () => {
  const cut = { code: "cut", severity: "warning" };
  const effect = { code: "no-labels", severity: "error", caused_by: "cut" };
  assert.deepEqual(grouped(cut, { ...cut }, effect, { code: "missing", severity: "error" }), [
    "missing",
    "cut no-labels",
    "cut",
  ]);
});

test("an effect whose cause is absent is still shown", () => {
  assert.deepEqual(grouped({ code: "no-labels", severity: "error", caused_by: "cut" }), ["no-labels"]);
});
