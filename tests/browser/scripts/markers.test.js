import assert from "node:assert/strict";
import { test } from "node:test";
import { asRow, inMarkerOrder, withMarkers } from "../../../vlm_inspector/ui/tabs/inspect/markers.js";

const [first, second, clip] = [
  { kind: "image", name: "1.png" },
  { kind: "image", name: "2.png" },
  { kind: "video", name: "v.mp4" },
];
const user = (text) => Object.freeze({ role: "user", text, written: text });
const texts = (turns) => turns.map(({ text }) => text);

test("a new file gets a marker in the first question", () => {
  const turns = withMarkers([{ role: "system", text: "Be brief." }, user("What?"), user("And?")], [clip, first]);
  assert.deepEqual(texts(turns), ["Be brief.", "<image>\n<video>\nWhat?", "And?"]);
  assert.deepEqual([turns[1].written, turns[2].written], [null, "And?"]);
});

test("the last markers go with their files", () => {
  const turns = [user("<image>\nA <image> B"), user("<video><image>\nC")];
  assert.deepEqual(texts(withMarkers(turns, [first, clip])), ["<image>\nA  B", "<video>C"]);
});

test("with no question, nothing is added", () => {
  assert.deepEqual(withMarkers([], [first]), []);
});

test("files follow their markers, and those without one come last", () => {
  assert.deepEqual(inMarkerOrder([user("<video><video>"), user("<image>")], [first, second, clip]), [
    clip,
    first,
    second,
  ]);
});

test("a row names one file as text and several as a list, and keeps an unknown role", () => {
  const turns = [user("Q"), { role: "assistant", text: "A" }, { role: "constructor", text: "C" }];
  assert.deepEqual(JSON.parse(asRow({ turns, files: [first, clip, second] })), {
    image: ["1.png", "2.png"],
    video: "v.mp4",
    conversations: [
      { from: "human", value: "Q" },
      { from: "gpt", value: "A" },
      { from: "constructor", value: "C" },
    ],
  });
});
