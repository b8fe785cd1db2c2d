// What becomes of files that are dropped on the sample.

import { app, slot } from "../../static/app.js";
import { messageOf } from "../../static/calls.js";
import {
  isExample,
  isExampleFile,
  reworked,
  typed,
  uploaded,
  withOtherRows,
  withoutSpareExamples,
} from "../../static/drafts.js";
import { ROWS_NAME } from "../../static/files.js";
import { withFiles } from "./markers.js";

/** @import { EditorFile, EditorSample, InspectApi } from "../../static/payloads.js" */

/** @typedef {Pick<InspectApi, "as_turns" | "as_rows" | "take_files">} EditingApi */

/** Which of the editor's two views is on show. */
export const viewed = slot("view", /** @type {EditorSample["mode"]} */ ("turns"));

/**
 * @param {EditingApi} api
 * @param {EditorSample} draft
 */
export async function inView(api, draft) {
  if (draft.mode === viewed.value) return draft;
  return viewed.value === "row" ? api.as_rows(draft) : api.as_turns(draft);
}

/**
 * A JSON file is taken as rows, and any other as media. One that fails costs only itself, and is then named.
 * @param {{api: EditingApi, upload: (file: File) => Promise<string>, data: {row_bytes: number}}} view
 * @param {File[]} chosen
 */
export async function takeFiles({ api, upload, data }, chosen) {
  /** @type {EditorFile[]} */
  const files = [];
  const [texts, failures] = /** @type {string[][]} */ ([[], []]);
  for (const file of chosen) {
    try {
      if (!ROWS_NAME.test(file.name)) files.push(await uploaded(file, upload));
      else if (file.size <= data.row_bytes) texts.push(await file.text());
      else failures.push(`${file.name} is too large to edit here. Paste one of its rows.`);
    } catch (error) {
      failures.push(`The upload of ${file.name} failed: ${messageOf(error)}`);
    }
  }
  if (files.length || texts.length) {
    const change = (/** @type {EditorSample} */ draft) =>
      texts.length ? withRows(api, draft, texts.join("\n"), files) : withMedia(api, draft, files);
    const draft = await reworked(() => app.state.draft, change);
    app.step("the drop", { draft, ...(texts.length > 0 && viewed.to("row")) });
  }
  if (failures.length) throw new Error(failures.join(" "));
}

/**
 * @param {EditingApi} api
 * @param {EditorSample} draft
 * @param {string} text
 * @param {EditorFile[]} files
 */
async function withRows(api, draft, text, files) {
  const rows = withOtherRows(await api.as_rows(draft).catch(() => draft), text);
  return withoutSpareExamples((await api.take_files({ draft: rows, files })).draft);
}

/**
 * One's own files take the place of an example's, and of its turns too if those were not edited.
 * @param {EditingApi} api
 * @param {EditorSample} before
 * @param {EditorFile[]} files
 */
async function withMedia(api, before, files) {
  const isFirst = viewed.value === "turns" && isExample(before);
  const base = isFirst ? typed("What does this show?", "Type the answer here.") : before;
  const { draft, unmarked } = await api.take_files({ draft: await inView(api, base).catch(() => base), files });
  if (draft.mode === "row") return withoutSpareExamples(draft);
  return withFiles(draft, unmarked, (file) => unmarked.length > 0 && !draft.text && isExampleFile(file));
}
