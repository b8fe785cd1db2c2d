import assert from "node:assert/strict";
import { test } from "node:test";
import { Connection, troubleIn } from "../../../vlm_inspector/ui/static/connection.js";

const WELL = { run: "first", hasLogin: true, isLetIn: true };

/** What the page says while one request fails and the app gives these greetings. Null is no answer. */
async function said(...greetings) {
  const connection = new Connection(async () => greetings.shift() ?? Promise.reject(new Error("cut")), 0);
  const troubles = [];
  await connection.mended();
  connection.subscribe((condition) => troubles.push(troubleIn(condition)));
  const reply = await connection.patiently(async () => (greetings.length ? Promise.reject(new Error("lost")) : "sent"));
  assert.equal(reply, "sent");
  return troubles;
}

test("a cut is named for as long as it lasts, and the request is then sent again", async () => {
  const [during, ...after] = await said(WELL, null, null, WELL);
  assert.match(during, /network is cut/);
  assert.deepEqual(after, [null]);
});

test("a restart is still named when the app is back", async () => {
  assert.match((await said(WELL, null, { ...WELL, run: "second" })).at(-1), /was restarted\./);
});

test("a login that has expired is told from one that a restart ended", async () => {
  assert.match((await said(WELL, { ...WELL, isLetIn: false }, WELL))[0], /login has expired/);
  const second = { ...WELL, run: "second" };
  assert.match((await said(WELL, { ...second, isLetIn: false }, second))[0], /restarted, so you must log in/);
});
