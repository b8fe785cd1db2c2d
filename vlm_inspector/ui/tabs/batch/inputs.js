// The left side of Batch: rows with their files, and a trainer's own dump.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { messageOf } from "../../static/calls.js";
import { card, switchInput, textInput } from "../../static/controls.js";
import { editorFile, fileLine, filePicker, ROWS_NAME } from "../../static/files.js";

/** @import { BatchRequest, EditorFile, EditorSample } from "../../static/payloads.js" */
/** @import { BatchTabView } from "./tab.js" */

const HOLDS_IDS = /"(input_ids|tokens|token_ids)"\s*:\s*\[\s*[[\d-]/;
const SEARCHED_BYTES = 1 << 22;

export class BatchInputs {
  /** @type {{name: string, path: string} | null} */
  dump = null;
  settings = { tokenizer: "", ranks: 1, mask_history: false };

  text = h("textarea.vi-input.vi-row-text", { "aria-label": "Rows of the batch", spellcheck: "false" });
  files = h("ul.vi-files", { "data-testid": "batch-files" });
  dumpFields = h(".vi-dump-fields");
  rowsZone = this.dropZone("batch-upload", "rows (JSON, JSONL) and their media", false);
  dumpZone = this.dropZone("batch-dump", "a batch that it saved: .pt, .npz, .safetensors, .json", true);
  cards = [
    card("Your rows", h(".vi-editor-body", this.text, this.files, this.rowsZone)),
    card("Your own trainer", h(".vi-editor-body", this.dumpFields, this.dumpZone)),
  ];

  /**
   * @param {BatchTabView} view
   * @param {() => void} onChange follows each change of the rows or the dump
   * @param {(message: string) => void} complain
   */
  constructor(view, onChange, complain) {
    this.view = view;
    this.onChange = onChange;
    this.complain = complain;
    this.draft = view.data.draft;
    this.text.value = this.draft.text;
    this.text.addEventListener("input", () => this.change({ text: this.text.value }));
    this.drawFiles();
    this.drawDump();
  }

  /** @param {Partial<EditorSample>} changes */
  change(changes) {
    this.draft = { ...this.draft, ...changes };
    this.onChange();
  }

  /**
   * @param {string} testId
   * @param {string} what
   * @param {boolean} isDump
   */
  dropZone(testId, what, isDump) {
    const picker = filePicker({ multiple: !isDump, "data-testid": testId }, (files) => this.add(files, isDump));
    const words = ["Drop or ", h("u", "choose"), ` ${what}`];
    return [h("button.vi-drop", { type: "button", onclick: () => picker.click() }, words), picker];
  }

  /**
   * One's own media take the place of the example's.
   * @param {File[]} chosen
   */
  async add(chosen, isDump = false) {
    const { root, data, upload } = this.view;
    /** @type {EditorFile[]} */
    const added = [];
    root.classList.add("vi-uploading");
    try {
      for (const file of chosen) {
        const isRows = ROWS_NAME.test(file.name) && !HOLDS_IDS.test(await file.slice(0, SEARCHED_BYTES).text());
        const hasDumpName = data.dump_endings.some((ending) => file.name.toLowerCase().endsWith(ending));
        if (isDump || (hasDumpName && !isRows)) this.dump = { name: file.name, path: await upload(file) };
        else if (isRows) await this.takeRows(file);
        else added.push(editorFile(file.type.startsWith("video/") ? "video" : "image", file.name, await upload(file)));
      }
      const kept = this.draft.files.filter(
        (file) => !data.draft.files.includes(file) && !added.some(({ name }) => name === file.name),
      );
      this.setFiles(added.length ? [...kept, ...added] : this.draft.files);
      this.drawDump();
    } catch (error) {
      this.complain(`The upload failed: ${messageOf(error)}`);
    }
    root.classList.remove("vi-uploading");
  }

  /** @param {File} file */
  async takeRows(file) {
    if (file.size > this.view.data.row_bytes) {
      throw new Error(`${file.name} is too large to edit here. Paste one batch of its rows.`);
    }
    this.text.value = await file.text();
    this.draft = { ...this.draft, text: this.text.value };
  }

  /** @param {EditorFile[]} files */
  setFiles(files) {
    this.change({ files });
    this.drawFiles();
  }

  drawFiles() {
    const lines = this.draft.files.map((file) =>
      fileLine(file.kind, file.name, () => {
        this.rowsZone[0].focus();
        this.setFiles(this.draft.files.filter((other) => other !== file));
      }),
    );
    fill(this.files, lines);
  }

  closeDump() {
    this.dump = null;
    this.drawDump();
    this.onChange();
  }

  drawDump() {
    if (!this.dump) {
      const hint = "Check what your collator really made, and diff it with the recipe. Save it with ";
      fill(this.dumpFields, h("p.vi-note", hint, h("code", 'torch.save(batch, "batch.pt")'), "."));
      return;
    }
    const line = fileLine("dump", this.dump.name, () => {
      this.dumpZone[0].focus();
      this.closeDump();
    });
    fill(this.dumpFields, h("ul.vi-files", line), this.settingFields());
  }

  settingFields() {
    const set = (/** @type {Partial<BatchInputs["settings"]>} */ changes) => {
      Object.assign(this.settings, changes);
      this.onChange();
    };
    const tokenizer = textInput({ value: this.settings.tokenizer, placeholder: "Hub id or folder" });
    // Not on each key: half a name would be asked of the Hub.
    tokenizer.addEventListener("change", () => set({ tokenizer: tokenizer.value }));
    const ranks = textInput({ type: "number", min: 1, value: this.settings.ranks });
    ranks.addEventListener("input", () => set({ ranks: Math.max(1, Math.floor(Number(ranks.value))) }));
    const history = switchInput({ checked: this.settings.mask_history });
    history.addEventListener("change", () => set({ mask_history: history.checked }));
    return [
      h("label", h("span", "Tokenizer"), tokenizer),
      h("p.vi-note", "Left empty, it is the recipe's tokenizer."),
      h("label", h("span", "Ranks"), ranks),
      h("label.vi-switch", history, "Only the last answer is meant to be trained"),
    ];
  }

  /**
   * @param {number} row the one that is picked
   * @returns {BatchRequest}
   */
  request(row) {
    const { recipe, options } = app.state;
    const dump = this.dump && { path: this.dump.path, ...this.settings };
    return { current: { recipe, options, draft: { ...this.draft, row }, found: [] }, dump };
  }
}
