import assert from "node:assert/strict";
import { test } from "node:test";
import {
  withFiles,
  withMarked,
  withoutFile,
  withoutTurn,
  withText,
} from "../../../vlm_inspector/ui/tabs/inspect/markers.js";

const image = (name, place) => ({ kind: "image", name, place });
const sample = (texts, files) => ({
  turns: texts.map((text, at) => ({ role: at % 2 ? "assistant" : "user", text })),
  files,
});
const three = ["a", "b", "c"].map(image);
const rounds = sample(["<image>\n1", "A", "<image>\n2", "B", "<image>\n3", "C"], three);
const questions = ({ turns }) => turns.filter(({ role }) => role === "user").map(({ text }) => text);
const places = ({ files }) => files.map(({ name, place }) => `${name}${place ?? "-"}`).join(" ");

test("a file takes its own marker with it, and a turn its own files", () => {
  assert.deepEqual(questions(withoutFile(rounds, 1)), ["<image>\n1", "2", "<image>\n3"]);
  assert.equal(places(withoutFile(rounds, 1)), "a0 c1");
  assert.equal(places(withoutTurn(rounds, 0)), "b0 c1");
});

test("new files follow the others, in the order that they came", () => {
  const added = withFiles(rounds, [image("d"), { kind: "video", name: "e" }, image("f")]);
  assert.equal(questions(added)[2], "<image>\n<image>\n<video>\n<image>\n3");
  assert.equal(places(added), "a0 b1 c2 d3 e4 f5");
});

test("a typed marker moves no file, and takes the next one that is dropped", () => {
  const typed = withText(rounds, 0, "<image>\n1<image>");
  assert.equal(places(typed), "a0 b2 c3");
  assert.equal(places(withFiles(typed, [image("d")])), "a0 d1 b2 c3");
});

test("the caret tells which of three like markers was deleted", () => {
  const together = sample(["<image>\n".repeat(3)], three);
  assert.equal(places(withText(together, 0, "<image>\n".repeat(2), 8)), "a0 c1 b-");
  assert.equal(places(withText(together, 0, "<image>\n".repeat(2), 0)), "b0 c1 a-");
});

test("a marker that is typed over can be put back, or pasted elsewhere", () => {
  const cut = withText(rounds, 0, "1");
  assert.equal(places(cut), "b0 c1 a-");
  assert.equal(places(withText(cut, 2, "<image>\n2<image>")), "b0 a1 c2");
  assert.equal(places(withMarked(cut, cut.files[2])), "a0 b1 c2");
  const shorter = withoutTurn(withText(rounds, 2, "2"), 0);
  assert.equal(withMarked(shorter, shorter.files[1]).turns[1].text, "<image>\n2");
});

test("plain typing leaves the list of files as it is", () => {
  assert.equal(withText(rounds, 2, "<image>\n2 and more").files, rounds.files);
});

test("own files take the markers of those that give way, and the spare markers go", () => {
  const own = withFiles(rounds, [image("d")], (file) => three.some(({ name }) => name === file.name));
  assert.deepEqual([questions(own), places(own)], [["<image>\n1", "2", "3"], "d0"]);
});
