// The left side of Inspect: the files, and the sample as turns or as dataset rows. Looking at either changes nothing.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { asError, latestOnly, messageOf } from "../../static/calls.js";
import { alertBox, button, heading, removeButton } from "../../static/controls.js";
import { fileTitle, reworked, typed, withOtherRows, withoutRowFile } from "../../static/drafts.js";
import { fileLine, filePicker, onReplacing } from "../../static/files.js";
import { inView, takeFiles, viewed } from "./intake.js";
import { withMarked, withoutFile, withoutTurn, withText } from "./markers.js";

/** @import { EditedTurn, EditorFile, EditorSample } from "../../static/payloads.js" */
/** @import { InspectView } from "./tab.js" */

const ROLES = ["system", "user", "assistant", "tool_call", "tool"];
const LONG_TEXT = 1000;

export class Editor {
  /** The sample in the form of the view. It becomes the state with the first edit. */
  shown = app.state.draft;
  /** @type {{draft: EditorSample, mode: string} | null} What `shown` is, or is being, made from. */
  followed = null;

  picker = filePicker({ multiple: "", "data-testid": "upload" }, (files) => this.add(files));
  drop = h("button.vi-drop", { type: "button", onclick: () => this.picker.click() });
  files = h("ul.vi-files", { "data-testid": "files" });
  modes = [this.modeButton("turns", "Turns"), this.modeButton("row", "Dataset row")];
  alert = alertBox("editor-error");
  body = h(".vi-conversation");
  addButton = button("+ Add a turn", () => this.addTurn());
  row = h("input.vi-input", { type: "number", min: 0, oninput: () => this.chooseRow() });
  rowLabel = h("label.vi-note.vi-push", "Row ", this.row);
  empty = button("Start empty", () => app.step("starting empty", { draft: typed("", "") }));
  element = h(
    ".vi-card.vi-editor",
    heading("Your sample", h(".vi-segments.vi-push", this.modes)),
    h(
      ".vi-editor-body",
      [this.files, this.drop, this.picker, this.alert, this.body],
      h(".vi-row-tools", this.empty, this.rowLabel),
    ),
  );

  /** @param {InspectView} view */
  constructor(view) {
    this.view = view;
    this.setBusy(false);
    const convert = latestOnly(() => this.convert());
    app.subscribe(({ draft }, source) => {
      const mode = viewed.value;
      if (draft === this.followed?.draft && mode === this.followed.mode) return;
      if (mode !== this.followed?.mode) fill(this.body);
      this.followed = { draft, mode };
      for (const each of this.modes) each.ariaPressed = String(each.value === mode);
      if (draft.mode === mode) this.show(draft, source === this);
      else convert();
    });
  }

  /**
   * @param {EditorSample["mode"]} mode
   * @param {string} label
   */
  modeButton(mode, label) {
    return button(label, () => app.set(viewed.to(mode)), { value: mode });
  }

  async convert() {
    const { followed } = this;
    if (!followed) return;
    this.setWaiting(true);
    const converted = await inView(this.view.api, followed.draft).catch(asError);
    if (followed !== this.followed) return;
    if (!(converted instanceof Error)) return this.show(converted);
    const { draft } = followed;
    // The rows as they were before an edit that has no place in them can still be edited.
    this.show({ ...draft, mode: "row", turns: [], files: [...draft.files, ...draft.others], others: [] });
    if (followed.mode === "turns" || !draft.text) fill(this.body);
    fill(this.alert, converted.message);
  }

  /** @param {boolean} waiting */
  setWaiting(waiting) {
    this.element.ariaBusy = String(waiting);
    this.body.inert = this.files.inert = waiting;
  }

  /**
   * @param {EditorSample} draft
   * @param {boolean} isTyped leaves alone the field under the cursor
   */
  show(draft, isTyped = false) {
    const before = this.shown;
    this.shown = draft;
    if (!isTyped || draft.files !== before.files) this.drawFiles();
    this.rowLabel.hidden = !draft.text || Boolean(draft.origin);
    if (isTyped) return;
    this.setWaiting(false);
    fill(this.alert);
    if (document.activeElement !== this.row) this.row.value = String(draft.row);
    const turns = draft.turns.map((turn, index) => this.turnFields(turn, index));
    fill(this.body, draft.mode === "row" ? this.rowFields() : [turns, this.addButton]);
  }

  /** @param {EditorSample} draft */
  type(draft) {
    app.update({ draft: { ...draft, as_read: false } }, this);
  }

  /**
   * @param {string} label
   * @param {EditorSample} draft
   */
  step(label, draft) {
    app.step(label, { draft: { ...draft, as_read: false } });
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    fill(this.drop, busy ? "Uploading…" : ["Drop, paste or ", h("u", "choose"), " images and videos"]);
  }

  /** @param {File[]} chosen */
  async add(chosen) {
    this.setBusy(true);
    await takeFiles(this.view, chosen).catch((error) => fill(this.alert, messageOf(error)));
    this.setBusy(false);
  }

  drawFiles() {
    fill(
      this.files,
      this.shown.files.map((file, index) => this.fileFields(file, index)),
    );
  }

  /**
   * @param {EditorFile} file
   * @param {number} index
   */
  fileFields(file, index) {
    const { files, mode } = this.shown;
    /** @type {(label: string, change: (draft: EditorSample) => EditorSample | Promise<EditorSample>) => () => unknown} */
    const act = (label, change) => async () => {
      this.drop.focus();
      this.step(
        label,
        await reworked(
          () => this.shown,
          async (draft) => change(draft),
        ),
      );
    };
    const remove = act(`removing ${file.name}`, (draft) =>
      mode === "row" ? withoutRowFile(this.view.api, draft, file) : withoutFile(draft, index),
    );
    const line = fileLine(file.kind, fileTitle(file, files), remove);
    if (mode === "turns" && file.place == null && file.kind !== "audio") {
      const mark = act("the marker", (draft) => withMarked(draft, draft.files[index]));
      line.lastElementChild?.before(button(`Add <${file.kind}>`, mark, { title: "No marker stands for this file" }));
    }
    return line;
  }

  rowFields() {
    const text = h("textarea.vi-input.vi-row-text", {
      value: this.shown.text,
      "aria-label": "Dataset row",
      spellcheck: "false",
    });
    onReplacing(text, (isWhole) => {
      if (isWhole) this.row.value = "0";
      this.type(isWhole ? withOtherRows(this.shown, text.value) : { ...this.shown, text: text.value });
    });
    return [text, h("span.vi-note", "JSON or JSONL. Its media are matched to the files above by name.")];
  }

  async chooseRow() {
    const [typedRow, { draft }] = [this.row.value, app.state];
    const rows = draft.mode === "row" ? draft : await this.view.api.as_rows(draft).catch(asError);
    if (rows instanceof Error) fill(this.alert, rows.message);
    else if (typedRow === this.row.value && draft === app.state.draft)
      app.update({ draft: { ...rows, row: Math.max(0, Math.floor(Number(typedRow))) } }, this.row);
  }

  /**
   * @param {EditedTurn} turn
   * @param {number} index
   */
  turnFields({ role, text }, index) {
    const field = h("textarea", { value: text, "aria-label": `Text of turn ${index + 1}`, spellcheck: "false" });
    // A field that grows with its text is measured on every key, which is slow for a long one.
    const fit = () => field.classList.toggle("vi-long", field.textLength > LONG_TEXT);
    field.addEventListener("input", () => {
      fit();
      this.type(withText(this.shown, index, field.value, field.selectionEnd));
    });
    fit();
    const roles = [...new Set([...ROLES, role])].map((name) =>
      h("option", { value: name, selected: name === role }, name),
    );
    const menu = h("select", { "aria-label": `Role of turn ${index + 1}` }, roles);
    menu.addEventListener("change", () => {
      const { turns } = this.shown;
      this.type({ ...this.shown, turns: turns.with(index, { ...turns[index], role: menu.value }) });
    });
    const remove = removeButton(`turn ${index + 1}`, () => {
      this.step(`removing turn ${index + 1}`, withoutTurn(this.shown, index));
      this.addButton.focus();
    });
    return h(".vi-turn-fields", menu, remove, field);
  }

  addTurn() {
    const { turns } = this.shown;
    const turn = /** @type {EditedTurn} */ ({ role: turns.at(-1)?.role === "user" ? "assistant" : "user", text: "" });
    this.step("the new turn", { ...this.shown, turns: [...turns, turn] });
    [...this.body.querySelectorAll("textarea")].at(-1)?.focus();
  }
}
