// The Dataset tab's side bar: what to audit.

import { counted, fill, h, number } from "../../../render/static/dom.js";
import { messageOf } from "../../static/calls.js";
import { card, submitting, switchInput, textInput } from "../../static/controls.js";
import { fileLine, filePicker } from "../../static/files.js";
import { kindOf, named } from "./uploads.js";

/** @import { Source, Upload } from "../../static/payloads.js" */
/** @import { DatasetView } from "./tab.js" */
/** @import { NamedFile } from "./uploads.js" */

/**
 * @typedef {object} FormEvents
 * @property {(fresh: boolean) => void} audit is told whether a config may be new
 * @property {(done: number, all: number) => void} uploading
 * @property {(message: string) => void} failed
 */

const UPLOADS_AT_ONCE = 4;
const LISTED_FILES = 6;
/** @type {Source} */
const NO_SOURCE = { uploads: [], path: "", config: "", media_root: "", format: "", columns: {} };

export class SourceForm {
  /** @type {Upload[]} */
  uploads = [];
  /** @type {Set<Upload>} */
  audited = new Set();
  example = false;
  edited = false;
  /** Counts the stops, so that an upload under way knows of one. */
  rounds = 0;

  picker = filePicker({ multiple: "", "data-testid": "dataset-upload" }, (files) => this.add(files.map(named)));
  drop = h(
    "button.vi-drop",
    { type: "button", onclick: () => this.choose() },
    "Drop or ",
    h("u", "choose"),
    " a dataset and its media, a zip, or a trainer's config",
  );
  files = h("ul.vi-files", { "data-testid": "dataset-files" });
  path = textInput({ placeholder: "File, folder, glob, Hub id or config" });
  config = textInput({});
  mediaRoot = textInput({ placeholder: "Beside the dataset" });
  columns = textInput({ placeholder: "question=q, image=pic" });
  deep = switchInput();
  headersOnly = switchInput();
  submit = h("button.vi-button.vi-primary", { type: "submit" }, "Audit");

  /**
   * @param {DatasetView} view
   * @param {FormEvents} events
   */
  constructor(view, events) {
    this.view = view;
    this.events = events;
    const { path, config, media_root } = view.data.opening ?? NO_SOURCE;
    [this.path.value, this.config.value, this.mediaRoot.value] = [path, config, media_root];
    this.path.addEventListener("input", () => {
      this.edited = true;
      this.setFiles([]);
    });
    this.config.addEventListener("input", () => {
      this.edited = true;
    });
    const formats = view.data.formats.map((name) => h("option", name));
    this.format = h("select.vi-input", h("option", { value: "" }, "Recognise it"), formats);
    this.more = h(
      "details.vi-folded",
      { open: Boolean(media_root || config) },
      h("summary", "Media folder and layout"),
      config !== "" && field("Config", this.config),
      field("Media folder", this.mediaRoot),
      field("Layout", this.format),
      field("Columns", this.columns),
    );
    this.deep.addEventListener("change", () => {
      this.headersOnly.checked = false;
    });
    this.headersOnly.addEventListener("change", () => {
      this.deep.checked = false;
    });
    const headersOnly = h(
      "label.vi-switch",
      { title: "For slow storage. Damaged pictures and videos can pass" },
      this.headersOnly,
      "Read only headers",
    );
    const deep = h(
      "label.vi-switch",
      { title: "Slower, but it finds lost transparency and damage inside videos" },
      this.deep,
      "Decode every picture",
    );
    const form = h(
      "form.vi-editor-body",
      { onsubmit: submitting(() => this.audit()) },
      [this.files, this.drop, this.picker],
      view.data.takes_paths && field("Or its path", this.path),
      this.more,
      h(".vi-submit", h(".vi-depth", deep, headersOnly), this.submit),
    );
    this.element = card("Your dataset", form);
  }

  /** @returns {Source} */
  read() {
    const pairs = this.columns.value
      .split(",")
      .filter((pair) => pair.trim())
      .map((pair) => pair.split(/=(.*)/s, 2).map((word) => word.trim()));
    if (pairs.some((pair) => !pair[1]))
      throw new Error("Columns take KEY=YOURS, with commas between: question=q, image=pic.");
    if (this.example) return { ...NO_SOURCE, path: this.view.data.example };
    const paths = { path: typedPath(this.path), config: typedPath(this.config), media_root: typedPath(this.mediaRoot) };
    return { uploads: this.uploads, ...paths, format: this.format.value, columns: Object.fromEntries(pairs) };
  }

  /**
   * @param {Partial<Source>} source
   * @param {{deep: boolean, headers_only?: boolean}} depth
   */
  write(source, depth) {
    const { uploads, path, config, media_root, format, columns } = { ...NO_SOURCE, ...source };
    this.edited = false;
    this.setFiles(uploads, path === this.view.data.example);
    this.path.value = this.example ? "" : path;
    [this.config.value, this.mediaRoot.value, this.format.value] = [config, media_root, format];
    this.columns.value = Object.entries(columns)
      .map((pair) => pair.join("="))
      .join(", ");
    this.deep.checked = depth.deep;
    this.headersOnly.checked = Boolean(depth.headers_only);
  }

  audit() {
    this.events.audit(this.edited);
    this.edited = false;
  }

  choose() {
    this.picker.click();
  }

  askForMediaRoot() {
    this.more.open = true;
    this.mediaRoot.focus();
  }

  showExample() {
    this.path.value = this.config.value = "";
    this.setFiles([], true);
    this.audit();
  }

  /**
   * Files add up, except that one takes the place of any of its kind that has been audited. Media always stay.
   * @param {NamedFile[]} chosen
   */
  async add(chosen) {
    if (!chosen.length) return;
    const most = this.view.data.most_uploads;
    const [names, kinds] = [new Set(chosen.map(({ name }) => name)), new Set(chosen.map(kindOf))];
    kinds.delete("media");
    const staying = () =>
      this.uploads.filter((file) => !names.has(file.name) && !(this.audited.has(file) && kinds.has(kindOf(file))));
    try {
      if (staying().length + chosen.length > most)
        throw new Error(`An audit takes at most ${number(most)} loose files. Zip them.`);
      const added = await this.upload(chosen);
      if (!added) return;
      this.path.value = this.config.value = "";
      this.edited ||= kinds.has("config") || kinds.has("zip");
      this.setFiles([...staying(), ...added]);
      this.audit();
    } catch (error) {
      this.stopUploading();
      this.events.failed(`The upload failed. ${messageOf(error)}`);
    }
  }

  /**
   * Null if it was stopped.
   * @param {NamedFile[]} chosen
   */
  async upload(chosen) {
    const [round, waiting] = [this.rounds, chosen.values()];
    /** @type {Upload[]} */
    const added = [];
    const work = async () => {
      for (const { name, file } of waiting) {
        if (round !== this.rounds) return;
        this.events.uploading(added.length, chosen.length);
        added.push({ name, path: await this.view.upload(file) });
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
    return round === this.rounds ? added.sort((a, b) => a.name.localeCompare(b.name)) : null;
  }

  stopUploading() {
    this.rounds++;
  }

  /** @param {Upload[]} uploads */
  setFiles(uploads, example = false) {
    this.uploads = uploads;
    this.example = example;
    /** @type {(kind: string, name: string, files: Upload[]) => HTMLElement} */
    const line = (kind, name, files) =>
      fileLine(kind, name, () => {
        this.setFiles(uploads.filter((file) => !files.includes(file)));
        this.drop.focus();
      });
    const groups = [...Map.groupBy(uploads, kindOf)].sort(([a], [b]) => Number(a === "media") - Number(b === "media"));
    const lines = groups.map(([kind, files]) =>
      files.length > (kind === "media" ? 1 : LISTED_FILES)
        ? line(kind, counted(files.length, "file"), files)
        : files.map((file) => line(kind, file.name, [file])),
    );
    fill(this.files, example ? line("rows", "The example dataset", []) : lines);
  }
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
function field(label, control) {
  return h("label.vi-audit-field", h("span.vi-note", label), control);
}

/**
 * Without the quotes that a file manager puts around a copied path.
 * @param {HTMLInputElement} input
 */
function typedPath(input) {
  return input.value.trim().replace(/^(["'])(.*)\1$/, "$2");
}
