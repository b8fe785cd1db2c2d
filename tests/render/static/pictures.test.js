import assert from "node:assert/strict";
import { test } from "node:test";
import { clock, contentSize, PictureCache, viewNumber } from "../../../vlm_inspector/render/static/pictures.js";

const video = { key: "video", frames: [...Array(10).keys()] };

test("views are numbered on from one grid to the next", () => {
  assert.equal(
    viewNumber(
      [
        { columns: 3, rows: 2 },
        { columns: 1, rows: 1 },
      ],
      1,
      0,
    ),
    7,
  );
});

test("padding is no part of a picture's size", () => {
  assert.deepEqual(
    contentSize({ columns: 2, rows: 1, view_width: 100, view_height: 100, content: [0, 0.25, 1, 0.75] }),
    [200, 50],
  );
});

test("a time has minutes from the first minute on", () => {
  assert.deepEqual([1.5, 65, 119.97].map(clock), ["1.50 s", "1:05.0", "2:00.0"]);
});

test("frames are asked for several at a time, and once", async () => {
  const asked = [];
  const cache = new PictureCache(async (_, frames) => {
    asked.push(frames.length);
    return frames.map(String);
  });
  assert.deepEqual(
    await Promise.all(video.frames.map((at) => cache.get(video, 0, at, null))),
    video.frames.map(String),
  );
  assert.deepEqual(asked, [8, 2]);
});

test("a picture that failed is asked for again", async () => {
  const replies = [() => Promise.reject(new Error("busy")), async () => ["url"]];
  const cache = new PictureCache(() => replies.shift()());
  await assert.rejects(cache.get({ key: "image" }, 0, 0, null), /busy/);
  assert.equal(await cache.get({ key: "image" }, 0, 0, null), "url");
});
