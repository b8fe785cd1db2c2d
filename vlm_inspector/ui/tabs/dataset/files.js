// The list of the files that were dropped.

import { counted, fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { fileLine } from "../../static/files.js";
import { chosen } from "./kept.js";
import { without } from "./sources.js";
import { kindOf } from "./uploads.js";

/** @import { Upload } from "../../static/payloads.js" */

const LISTED_FILES = 6;

export class FileList {
  element = h("ul.vi-files", { "data-testid": "dataset-files" });
  /** @type {Set<string>} The paths of uploads that later ones have put out of use. */
  unused = new Set();

  /**
   * @param {string} example the example's path
   * @param {HTMLElement} heir of the focus, when a line goes
   */
  constructor(example, heir) {
    this.example = example;
    this.heir = heir;
  }

  /** @param {string[]} paths */
  markUnused(paths) {
    if (!paths.length && !this.unused.size) return;
    this.unused = new Set(paths);
    this.draw();
  }

  draw() {
    const { uploads, path } = chosen.value.source;
    const groups = [...Map.groupBy(uploads, kindOf)].sort(([a], [b]) => Number(a === "media") - Number(b === "media"));
    const lines = groups.map(([kind, files]) =>
      files.length > (kind === "media" ? 1 : LISTED_FILES)
        ? this.line(kind, counted(files.length, "file"), files)
        : files.map((file) => this.line(kind, file.name, [file])),
    );
    fill(this.element, path === this.example ? this.line("rows", "The example dataset", []) : lines);
  }

  /**
   * @param {string} kind
   * @param {string} name
   * @param {Upload[]} files
   */
  line(kind, name, files) {
    const line = fileLine(kind, name, () => this.remove(name, files));
    const isUnused = files.length > 0 && files.every(({ path }) => this.unused.has(path));
    if (isUnused) line.querySelector(".vi-name")?.after(h("span.vi-note.vi-unused-file", "not used"));
    return line;
  }

  /**
   * @param {string} name
   * @param {Upload[]} files
   */
  remove(name, files) {
    app.step(`removing ${name}`, chosen.to({ ...chosen.value, source: without(chosen.value.source, files) }));
    this.heir.focus();
  }
}
