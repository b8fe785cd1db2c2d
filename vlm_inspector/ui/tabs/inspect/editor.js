// The left side of Inspect: the files, and the conversation as turns or as a dataset row.

import { fill, h } from "../../../render/static/dom.js";
import { app, start } from "../../static/app.js";
import { messageOf } from "../../static/calls.js";
import { button, heading, removeButton } from "../../static/controls.js";
import { editorFile, fileLine, filePicker, ROWS_NAME } from "../../static/files.js";
import { asRow, inMarkerOrder, withMarkers } from "./markers.js";

/** @import { EditorFile, EditorSample, Turn } from "../../static/payloads.js" */
/** @import { InspectView } from "./tab.js" */

const ROLES = ["system", "user", "assistant"];
const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|flv|ogv|wmv|mpe?g|ts)$/i;
const LONG_TEXT = 1000;

const exampleSources = new Set(
  Object.values(start.examples).flatMap(({ draft }) => draft.files.map(({ source }) => source)),
);

export class Editor {
  draft = app.state.draft;
  /** @type {string | null} What the turns were last shown as. */
  textOfTurns = null;
  /** @type {Turn[] | null} What the row was last shown as. */
  turnsOfText = null;

  picker = filePicker({ multiple: "", "data-testid": "upload" }, (files) => this.add(files));
  drop = h("button.vi-drop", { type: "button", onclick: () => this.picker.click() });
  files = h("ul.vi-files", { "data-testid": "files" });
  modes = h(".vi-segments.vi-push");
  body = h(".vi-conversation");
  addButton = button("+ Add a turn", () => this.addTurn());
  element = h(
    ".vi-card.vi-editor",
    heading("Your sample", this.modes),
    h(".vi-editor-body", this.files, this.drop, this.picker, this.body),
  );

  /**
   * @param {InspectView} view
   * @param {(message: string) => void} complain
   */
  constructor(view, complain) {
    this.view = view;
    this.complain = complain;
    this.setBusy(false);
    this.drawFiles();
    this.drawConversation();
    app.subscribe(({ draft }, source) => {
      const before = this.draft;
      this.draft = draft;
      if (draft.files !== before.files) this.drawFiles();
      if (draft !== before && source !== this) this.drawConversation();
    });
  }

  /**
   * @param {Partial<EditorSample>} changes
   * @param {Editor} [source] is `this` for typing, so that the field under the cursor is left alone
   */
  change(changes, source) {
    const draft = { ...this.draft, remarks: [], unreadable: null, ...changes };
    const files = inMarkerOrder(draft.turns, draft.files);
    if (draft.mode === "turns" && files.some((file, at) => file !== draft.files[at])) draft.files = files;
    app.update({ draft }, source);
  }

  /** @param {EditorFile[]} files */
  setFiles(files) {
    this.change({ files, turns: withMarkers(this.draft.turns, files) });
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    fill(this.drop, busy ? "Uploading…" : ["Drop, paste or ", h("u", "choose"), " images and videos"]);
  }

  /**
   * One's own files take the place of an example's. A JSON file is taken as rows.
   * @param {File[]} chosen
   */
  async add(chosen) {
    this.setBusy(true);
    try {
      const added = [];
      for (const file of chosen) {
        if (ROWS_NAME.test(file.name)) this.change({ mode: "row", text: await this.rowsIn(file), row: 0 });
        else {
          const kind = file.type.startsWith("video/") || VIDEO_NAME.test(file.name) ? "video" : "image";
          added.push(editorFile(kind, file.name, await this.view.upload(file)));
        }
      }
      const own = this.draft.files.filter(({ source }) => !exampleSources.has(source));
      if (added.length) this.setFiles([...own, ...added]);
    } catch (error) {
      this.complain(`The upload failed: ${messageOf(error)}`);
    }
    this.setBusy(false);
  }

  /** @param {File} file */
  rowsIn(file) {
    if (file.size > this.view.data.row_bytes) {
      throw new Error(`${file.name} is too large to edit here. Paste one of its rows.`);
    }
    return file.text();
  }

  drawFiles() {
    const lines = this.draft.files.map((file) =>
      fileLine(file.kind, file.name, () => {
        this.setFiles(this.draft.files.filter((other) => other !== file));
        this.drop.focus();
      }),
    );
    fill(this.files, lines);
  }

  drawConversation() {
    const { mode, turns } = this.draft;
    /** @type {(to: EditorSample["mode"], label: string) => HTMLElement} */
    const tab = (to, label) => button(label, () => this.switchTo(to), { "aria-pressed": String(mode === to) });
    fill(this.modes, tab("turns", "Turns"), tab("row", "Dataset row"));
    fill(
      this.body,
      mode === "row" ? this.rowFields() : [turns.map((turn, index) => this.turnFields(turn, index)), this.addButton],
    );
  }

  /** @param {EditorSample["mode"]} mode */
  async switchTo(mode) {
    const { draft } = this;
    if (mode === draft.mode) return;
    // Each side is made from the other only if that one was edited, so that looking loses nothing.
    if (mode === "row") {
      const kept = draft.text && this.turnsOfText === draft.turns;
      this.textOfTurns = kept ? draft.text : asRow(draft);
      app.update({ draft: { ...draft, mode, text: this.textOfTurns, row: kept ? draft.row : 0 } });
    } else {
      const edited = draft.text !== this.textOfTurns || draft.row > 0;
      const read = edited ? await this.view.api.as_turns(draft).catch(() => draft) : draft;
      this.turnsOfText = read.turns;
      app.update({ draft: { ...read, mode, text: draft.text, row: draft.row } });
    }
    [...this.modes.querySelectorAll("button")].find((tab) => tab.ariaPressed === "true")?.focus();
  }

  rowFields() {
    const text = h("textarea.vi-input.vi-row-text", {
      value: this.draft.text,
      "aria-label": "Dataset row",
      spellcheck: "false",
    });
    text.addEventListener("input", () => this.change({ text: text.value }, this));
    const row = h("input.vi-input", { type: "number", min: 0, value: this.draft.row });
    row.addEventListener("input", () => this.change({ row: Math.max(0, Math.floor(Number(row.value))) }, this));
    const hint = h("span.vi-note", "JSON or JSONL. Its media are matched to the files above by name.");
    return [text, h(".vi-row-tools", hint, h("label.vi-note", "Row ", row))];
  }

  /**
   * @param {Turn} turn
   * @param {number} index
   */
  turnFields({ role, text }, index) {
    const edit = (/** @type {Partial<Turn>} */ changes) => {
      const { turns } = this.draft;
      this.change({ turns: turns.with(index, { ...turns[index], ...changes }) }, this);
    };
    const field = h("textarea", { value: text, "aria-label": `Text of turn ${index + 1}`, spellcheck: "false" });
    // A field that grows with its text is measured on every key, which is slow for a long one.
    const fit = () => field.classList.toggle("vi-long", field.textLength > LONG_TEXT);
    field.addEventListener("input", () => {
      fit();
      edit({ text: field.value, written: null });
    });
    fit();
    const roles = [...new Set([...ROLES, role])].map((name) =>
      h("option", { value: name, selected: name === role }, name),
    );
    const menu = h("select", { "aria-label": `Role of turn ${index + 1}` }, roles);
    menu.addEventListener("change", () => edit({ role: menu.value }));
    const remove = removeButton(`turn ${index + 1}`, () => {
      this.change({ turns: this.draft.turns.toSpliced(index, 1) });
      this.addButton.focus();
    });
    return h(".vi-turn-fields", menu, remove, field);
  }

  addTurn() {
    const { turns } = this.draft;
    const turn = /** @type {Turn} */ ({ role: turns.at(-1)?.role === "user" ? "assistant" : "user", text: "" });
    this.change({ turns: [...turns, turn] });
    [...this.body.querySelectorAll("textarea")].at(-1)?.focus();
  }
}
