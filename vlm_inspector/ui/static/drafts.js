// Changes to a sample that only the server can work out, since it knows the layouts. The other half is ui/editing.py.

import { start } from "./app.js";
import { editorFile } from "./files.js";

/** @import { EditorFile, EditorSample } from "./payloads.js" */

const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|flv|ogv|wmv|mpe?g|ts)$/i;

const examples = Object.values(start.examples).map(({ draft }) => draft);
const exampleSources = new Set(examples.flatMap(({ files }) => files.map(({ source }) => source)));

/** @param {EditorFile} file */
export const isExampleFile = (file) => exampleSources.has(file.source);

/** @param {EditorSample} draft */
export const isExample = (draft) => examples.some((example) => JSON.stringify(example) === JSON.stringify(draft));

/**
 * A typed sample with no files.
 * @param {string} question
 * @param {string} answer
 * @returns {EditorSample}
 */
export function typed(question, answer) {
  const { draft } = start.state;
  return { ...draft, files: [], turns: [question, answer].map((text, at) => ({ ...draft.turns[at], text })) };
}

/**
 * Other text in place of the rows. What was known of the old ones goes, and the user's own files stay.
 * @param {EditorSample} draft
 * @param {string} text
 * @returns {EditorSample}
 */
export function withOtherRows(draft, text) {
  return { ...start.state.draft, mode: "row", turns: [], files: draft.files, text };
}

/**
 * The same rows, less the examples' files that none of them names.
 * @param {EditorSample} draft
 */
export function withoutSpareExamples(draft) {
  return { ...draft, files: draft.files.filter((file) => file.path || !isExampleFile(file)) };
}

/**
 * Rows without one of their files. Its namesakes are first tied to their paths, so that none moves up to take its own.
 * @param {{as_rows(draft: EditorSample): Promise<EditorSample>}} api
 * @param {EditorSample} draft
 * @param {EditorFile} file
 */
export async function withoutRowFile(api, draft, file) {
  const rows = await api.as_rows(draft).catch(() => draft);
  const at = rows.files.findIndex(({ source, path }) =>
    file.source ? `${source}` === `${file.source}` : path === file.path,
  );
  return { ...rows, files: rows.files.filter((_, index) => index !== at) };
}

/**
 * Works a change out again if the user typed meanwhile, so that neither is lost.
 * @param {() => EditorSample} read
 * @param {(draft: EditorSample) => Promise<EditorSample>} change
 */
export async function reworked(read, change) {
  for (;;) {
    const draft = read();
    const changed = await change(draft);
    if (draft === read()) return changed;
  }
}

/**
 * @param {File} file
 * @param {(file: File) => Promise<string>} upload
 */
export async function uploaded(file, upload) {
  const kind = file.type.startsWith("video/") || VIDEO_NAME.test(file.name) ? "video" : "image";
  return editorFile(kind, file.name, await upload(file));
}

/**
 * What to call a file in a list. A namesake shows the path that it stands for.
 * @param {EditorFile} file
 * @param {EditorFile[]} files
 */
export function fileTitle(file, files) {
  const hasNamesake = files.some((other) => other !== file && other.name === file.name);
  const name = hasNamesake && file.path ? file.path : file.name;
  return file.stand_in ? `${name} (stand-in)` : name;
}
