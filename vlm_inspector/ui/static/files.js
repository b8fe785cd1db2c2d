// Files on their way in and out of the page.

import { h } from "../../render/static/dom.js";
import { removeButton } from "./controls.js";

/** @import { Attributes } from "../../render/static/dom.js" */
/** @import { EditorFile, SavedFile } from "./payloads.js" */

export const ROWS_NAME = /\.jsonl?$/i;

/**
 * Refuses a file that is too large before sending any of it.
 * @param {(file: File) => Promise<string>} upload
 * @param {number} most
 */
export function withinLimit(upload, most) {
  return async (/** @type {File} */ file) => {
    if (file.size > most) throw new Error(`${file.name} is larger than the limit of ${most / 2 ** 30} GB.`);
    return upload(file);
  };
}

/**
 * The server fills in the other fields.
 * @param {EditorFile["kind"]} kind
 * @param {string} name
 * @param {string} source
 */
export function editorFile(kind, name, source) {
  return /** @type {EditorFile} */ ({ kind, name, source });
}

/**
 * A hidden input, which is emptied after each choice so that the same file can be chosen again.
 * @param {Attributes} attributes
 * @param {(files: File[]) => unknown} take
 */
export function filePicker(attributes, take) {
  const picker = h("input", { type: "file", hidden: "", ...attributes });
  picker.addEventListener("change", () => {
    take([...(picker.files ?? [])]);
    picker.value = "";
  });
  return picker;
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {() => unknown} remove
 */
export function fileLine(kind, name, remove) {
  const badge = h(`span.vi-kind.vi-kind-${kind}`, kind);
  return h("li", badge, h("bdi.vi-name", { title: name }, name), removeButton(name, remove));
}

/**
 * Hands over the files that are dropped or pasted anywhere on the page while `root` is on show.
 * @param {HTMLElement} root
 * @param {(files: File[], drop: DataTransfer | null) => unknown} take
 */
export function onFiles(root, take) {
  /** @type {(event: Event, transfer: DataTransfer | null) => void} */
  const accept = (event, transfer) => {
    if (!transfer?.files.length || !root.checkVisibility()) return;
    // Text that is copied along with a picture still goes into its field.
    const isInField = event.target instanceof Element && event.target.matches("textarea, input");
    if (event.type === "drop" || !isInField || !transfer.getData("text/plain")) event.preventDefault();
    take([...transfer.files], event.type === "drop" ? transfer : null);
  };
  document.addEventListener("paste", (event) => accept(event, event.clipboardData));
  document.addEventListener("drop", (event) => accept(event, event.dataTransfer));
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files") || !root.checkVisibility()) return;
    event.preventDefault();
    root.classList.add("vi-dragging");
  });
  for (const type of ["dragleave", "drop"]) document.addEventListener(type, () => root.classList.remove("vi-dragging"));
}

/**
 * Follows each edit of a field, and tells whether it replaced all that the field held.
 * @param {HTMLTextAreaElement} field
 * @param {(isWhole: boolean) => void} onInput
 */
export function onReplacing(field, onInput) {
  let isWhole = false;
  field.addEventListener("beforeinput", () => {
    isWhole = field.selectionEnd - field.selectionStart === field.textLength;
  });
  field.addEventListener("input", () => onInput(isWhole));
}

/** @param {string} path */
export function baseName(path) {
  return path.replace(/^.*[\\/]/s, "");
}

/**
 * @param {string} url
 * @param {string} name
 */
export function download(url, name) {
  h("a", { href: url, download: name }).click();
}

/** @param {SavedFile} file */
export async function save({ name, base64 }) {
  const url = URL.createObjectURL(await (await fetch(`data:application/octet-stream;base64,${base64}`)).blob());
  download(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
