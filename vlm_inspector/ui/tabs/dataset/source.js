// The Dataset tab's side bar: what to audit.

import { fill, h, number } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { messageOf } from "../../static/calls.js";
import { button, heading, pushed, submitting, switchInput, textInput } from "../../static/controls.js";
import { filePicker } from "../../static/files.js";
import { FileList } from "./files.js";
import { audits, chosen } from "./kept.js";
import { columnsIn, NO_SOURCE, sameFiles, spelledColumns, withDrop } from "./sources.js";
import { named } from "./uploads.js";

/** @import { Source } from "../../static/payloads.js" */
/** @import { Chosen } from "./kept.js" */
/** @import { DatasetView } from "./tab.js" */
/** @import { NamedFile } from "./uploads.js" */

/**
 * @typedef {object} FormEvents
 * @property {() => void} audit
 * @property {(done: number, all: number) => void} uploading
 * @property {(message: string) => void} failed
 */

const UPLOADS_AT_ONCE = 4;
const NAMED_FILES = 3;

export class SourceForm {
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
  news = h("p.vi-note.vi-file-news", { role: "status", "data-testid": "file-news" });
  path = textInput({ placeholder: "File, folder, glob, Hub id or config" });
  config = textInput({});
  configField = field("Config", this.config);
  mediaRoot = textInput({ placeholder: "Beside the dataset" });
  columns = textInput({ placeholder: "question=q, image=pic" });
  prompt = textInput({ placeholder: "Describe the picture." });
  deep = switchInput();
  headersOnly = switchInput();
  submit = h("button.vi-button.vi-primary", { type: "submit" }, "Audit");
  toExample = button("Example", () => this.showExample(), { title: "Audit the example dataset" });
  clear = button("Clear", () => this.take("clearing the dataset", NO_SOURCE), { title: "Remove every file" });

  /**
   * @param {DatasetView} view
   * @param {FormEvents} events
   */
  constructor(view, events) {
    this.view = view;
    this.events = events;
    this.files = new FileList(view.data.example, this.drop);
    const formats = view.data.formats.map((name) => h("option", name));
    this.format = h("select.vi-input", h("option", { value: "" }, "Recognise it"), formats);
    this.more = h(
      "details.vi-folded",
      h("summary", "Media folder and layout"),
      this.configField,
      field("Media folder", this.mediaRoot),
      field("Layout", this.format),
      field("Columns", this.columns),
      field("Prompt for captions", this.prompt),
    );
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
      { onsubmit: submitting(() => events.audit()) },
      [this.files.element, this.news, this.drop, this.picker],
      view.data.takes_paths && field("Or its path", this.path),
      this.more,
      h(".vi-submit", h(".vi-depth", deep, headersOnly), this.submit),
    );
    this.element = h(".vi-card", heading("Your dataset", pushed(this.toExample), this.clear), form);
    this.listen();
    chosen.subscribe((value) => this.draw(value));
  }

  listen() {
    /** @type {(control: HTMLElement, changes: () => Partial<Chosen>) => void} */
    const on = (control, changes) =>
      control.addEventListener("input", () => app.update(chosen.to({ ...chosen.value, ...changes() }), control));
    /** @type {(control: HTMLElement, changes: () => Partial<Source>) => void} */
    const onSource = (control, changes) => on(control, () => ({ source: { ...chosen.value.source, ...changes() } }));
    onSource(this.path, () => ({ ...this.leftBehind(), uploads: [], path: typedPath(this.path) }));
    onSource(this.config, () => ({ config: typedPath(this.config) }));
    onSource(this.mediaRoot, () => ({ media_root: typedPath(this.mediaRoot) }));
    onSource(this.format, () => ({ format: this.format.value }));
    onSource(this.prompt, () => ({ prompt: this.prompt.value }));
    onSource(this.columns, () => {
      const columns = columnsIn(this.columns.value);
      this.columns.setCustomValidity(columns ? "" : "Write KEY=YOURS, with commas between: question=q, image=pic.");
      return { columns: columns ?? {} };
    });
    this.columns.addEventListener("invalid", () => {
      this.more.open = true;
    });
    on(this.deep, () => ({ deep: this.deep.checked, headers_only: false }));
    on(this.headersOnly, () => ({ deep: false, headers_only: this.headersOnly.checked }));
  }

  /** Settings that were made for the reported dataset do not pass to the next. */
  leftBehind() {
    const { reported } = audits.value;
    const { source } = chosen.value;
    return reported && sameFiles(reported.source, source) ? { ...NO_SOURCE, config: source.config } : {};
  }

  /** @param {Chosen} value */
  draw({ source, deep, headers_only }) {
    const isExample = source.path === this.view.data.example;
    // What is being typed may be spelled otherwise than it is kept.
    for (const [input, value] of /** @type {const} */ ([
      [this.path, isExample ? "" : source.path],
      [this.config, source.config],
      [this.mediaRoot, source.media_root],
    ]))
      if (typedPath(input) !== value) input.value = value;
    if (spelledColumns(columnsIn(this.columns.value) ?? {}) !== spelledColumns(source.columns)) {
      this.columns.value = spelledColumns(source.columns);
      this.columns.setCustomValidity("");
    }
    this.format.value = source.format;
    this.prompt.value = source.prompt ?? "";
    this.deep.checked = deep;
    this.headersOnly.checked = headers_only;
    this.configField.hidden = !source.config && document.activeElement !== this.config;
    this.more.open ||= Boolean(source.media_root || source.config || source.prompt);
    this.toExample.hidden = this.clear.hidden = sameFiles(source, NO_SOURCE);
    fill(this.news);
    this.files.draw();
  }

  /**
   * @param {string} label
   * @param {Source} source
   */
  take(label, source) {
    app.step(label, chosen.to({ ...chosen.value, source }));
  }

  choose() {
    this.picker.click();
  }

  askForMediaRoot() {
    this.more.open = true;
    this.mediaRoot.focus();
  }

  showExample() {
    this.take("choosing the example dataset", { ...NO_SOURCE, path: this.view.data.example });
    this.events.audit();
  }

  /** @param {NamedFile[]} files */
  async add(files) {
    if (!files.length) return;
    const most = this.view.data.most_uploads;
    try {
      if (new Set([...chosen.value.source.uploads, ...files].map(({ name }) => name)).size > most)
        throw new Error(`An audit takes at most ${number(most)} loose files. Zip them.`);
      const added = await this.upload(files);
      if (!added) return;
      const { source, replaced } = withDrop(chosen.value.source, added);
      this.take("adding the files", source);
      const names = replaced.length > NAMED_FILES ? `${number(replaced.length)} files` : replaced.join(", ");
      fill(this.news, names && `Replaced by a new copy: ${names}.`);
      this.events.audit();
    } catch (error) {
      this.stopUploading();
      this.events.failed(`The upload failed. ${messageOf(error)}`);
    }
  }

  /**
   * Null if it was stopped.
   * @param {NamedFile[]} files
   */
  async upload(files) {
    const [round, waiting] = [this.rounds, files.values()];
    /** @type {{name: string, path: string}[]} */
    const added = [];
    const work = async () => {
      for (const { name, file } of waiting) {
        if (round !== this.rounds) return;
        this.events.uploading(added.length, files.length);
        added.push({ name, path: await this.view.upload(file) });
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
    return round === this.rounds ? added.sort((a, b) => a.name.localeCompare(b.name)) : null;
  }

  stopUploading() {
    this.rounds++;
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
