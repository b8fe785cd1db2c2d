// What is to be audited, as a value, and how it changes.

/** @import { Source, Upload } from "../../static/payloads.js" */

/** @type {Source} */
export const NO_SOURCE = { uploads: [], path: "", config: "", media_root: "", format: "", columns: {}, prompt: "" };

/**
 * Whether they name the same files, however those are read.
 * @param {Source} one
 * @param {Source} other
 */
export function sameFiles(one, other) {
  return (
    one.path === other.path &&
    one.config === other.config &&
    one.uploads.length === other.uploads.length &&
    one.uploads.every(({ path }, at) => path === other.uploads[at].path)
  );
}

/**
 * Files add up, and each takes the place of its namesake. A dataset at a path gives way, with its settings.
 * @param {Source} source
 * @param {{name: string, path: string}[]} files
 * @returns {{source: Source, replaced: string[]}}
 */
export function withDrop(source, files) {
  const names = new Set(files.map(({ name }) => name));
  const drop = Math.max(0, ...source.uploads.map((upload) => upload.drop)) + 1;
  const staying = source.uploads.filter(({ name }) => !names.has(name));
  const uploads = [...staying, ...files.map((file) => ({ ...file, drop }))];
  const replaced = source.uploads.map(({ name }) => name).filter((name) => names.has(name));
  return { source: { ...(source.path || source.config ? NO_SOURCE : source), uploads }, replaced };
}

/**
 * The media folder and the layout go with the last file.
 * @param {Source} source
 * @param {Upload[]} removed
 * @returns {Source}
 */
export function without(source, removed) {
  const gone = new Set(removed);
  const uploads = source.uploads.filter((upload) => !gone.has(upload));
  return uploads.length ? { ...source, uploads } : NO_SOURCE;
}

/**
 * Null if they are not all KEY=YOURS.
 * @param {string} text
 * @returns {Record<string, string> | null}
 */
export function columnsIn(text) {
  const written = text.split(",").filter((pair) => pair.trim());
  const pairs = written.map((pair) => pair.split(/=(.*)/s, 2).map((word) => word.trim()));
  return pairs.every((pair) => pair[1]) ? Object.fromEntries(pairs) : null;
}

/** @param {Record<string, string>} columns */
export function spelledColumns(columns) {
  return Object.entries(columns)
    .map((pair) => pair.join("="))
    .join(", ");
}
