// The left side of Batch: rows with their files, and a trainer's own dump.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { messageOf } from "../../static/calls.js";
import { button, card, switchInput, textInput } from "../../static/controls.js";
import {
  fileTitle,
  reworked,
  uploaded,
  withOtherRows,
  withoutRowFile,
  withoutSpareExamples,
} from "../../static/drafts.js";
import { fileLine, filePicker, onReplacing, ROWS_NAME } from "../../static/files.js";
import { batchDump, batchRows } from "./slots.js";

/** @import { Dump, EditorFile, EditorSample } from "../../static/payloads.js" */
/** @import { BatchTabView } from "./tab.js" */

const HOLDS_IDS = /"(input_ids|tokens|token_ids)"\s*:\s*\[\s*[[\d-]/;
const SEARCHED_BYTES = 1 << 22;

export class BatchInputs {
  /** @type {EditorSample | null} What `draft` is, or is being, made from. */
  followed = null;
  /** @type {EditorSample | null} The rows on show, once they are known. */
  draft = null;

  text = h("textarea.vi-input.vi-row-text", { "aria-label": "Rows of the batch", spellcheck: "false" });
  files = h("ul.vi-files", { "data-testid": "batch-files" });
  shared = h("p.vi-note", "These are the rows that are pasted in Inspect.");
  share = button("Use the rows from Inspect", () => app.step("the change of rows", batchRows.to(null)));
  dumpFields = h(".vi-dump-fields");
  rowsZone = this.dropZone("batch-upload", "rows (JSON, JSONL) and their media", false);
  dumpZone = this.dropZone("batch-dump", "a batch that it saved: .pt, .npz, .safetensors, .json", true);
  cards = [
    card("Your rows", h(".vi-editor-body", this.shared, this.share, this.text, this.files, this.rowsZone)),
    card("Your own trainer", h(".vi-editor-body", this.dumpFields, this.dumpZone)),
  ];

  /**
   * @param {BatchTabView} view
   * @param {() => void} onChange follows each change of the rows on show
   * @param {(message: string) => void} complain
   */
  constructor(view, onChange, complain) {
    this.view = view;
    this.onChange = onChange;
    this.complain = complain;
    onReplacing(this.text, (isWhole) => {
      const [rows, text] = [this.draft ?? view.data.draft, this.text.value];
      app.update(this.to(isWhole ? withOtherRows(rows, text) : { ...rows, text }), this);
    });
    batchDump.subscribe((_, source) => source === this.dumpFields || this.drawDump());
  }

  /** Inspect's sample, if that is pasted rows. */
  get pasted() {
    const { draft } = app.state;
    return (draft.text || draft.mode === "row") && !draft.origin ? draft : null;
  }

  get source() {
    return batchRows.value ?? this.pasted ?? this.view.data.draft;
  }

  /**
   * The changes that put these rows where those on show came from.
   * @param {EditorSample} draft
   */
  to(draft) {
    return this.source === this.pasted ? { draft } : batchRows.to(draft);
  }

  /** @param {unknown} [cause] the source of the change */
  async follow(cause) {
    const { source, pasted } = this;
    this.shared.hidden = source !== pasted;
    this.share.hidden = !pasted || source === pasted;
    if (source === this.followed) return;
    const before = this.draft;
    [this.followed, this.draft] = [source, null];
    const draft = source.mode === "row" ? source : await this.view.api.as_rows(source).catch(messageOf);
    if (source !== this.followed) return;
    if (typeof draft === "string") return this.complain(draft);
    this.draft = draft;
    if (cause !== this) this.text.value = draft.text;
    if (draft.files !== before?.files) this.drawFiles(draft.files);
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

  /** @param {File[]} chosen */
  async add(chosen, isDump = false) {
    const { root, data, upload } = this.view;
    /** @type {EditorFile[]} */
    const files = [];
    const texts = [];
    root.classList.add("vi-uploading");
    try {
      for (const file of chosen) {
        const isJson = ROWS_NAME.test(file.name);
        const isRows = isJson && !HOLDS_IDS.test(await file.slice(0, SEARCHED_BYTES).text());
        const hasDumpName = isJson || data.dump_endings.some((ending) => file.name.toLowerCase().endsWith(ending));
        if (isDump || (hasDumpName && !isRows)) this.openDump(file.name, await upload(file));
        else if (!isRows) files.push(await uploaded(file, upload));
        else if (file.size <= data.row_bytes) texts.push(await file.text());
        else throw new Error(`${file.name} is too large to edit here. Paste one batch of its rows.`);
      }
      if (files.length || texts.length) await this.take(texts.join("\n"), files);
    } catch (error) {
      this.complain(`The upload failed: ${messageOf(error)}`);
    }
    root.classList.remove("vi-uploading");
  }

  /**
   * @param {string} text takes the place of the rows, unless it is empty
   * @param {EditorFile[]} files
   */
  async take(text, files) {
    const { api } = this.view;
    const draft = await reworked(
      () => this.source,
      async (source) => {
        const rows = await api.as_rows(source);
        return (await api.take_files({ draft: text ? withOtherRows(rows, text) : rows, files })).draft;
      },
    );
    app.step("the drop", this.to(withoutSpareExamples(draft)));
  }

  /** @param {EditorFile[]} files */
  drawFiles(files) {
    const lines = files.map((file) =>
      fileLine(file.kind, fileTitle(file, files), async () => {
        this.rowsZone[0].focus();
        const fewer = await reworked(
          () => this.source,
          (rows) => withoutRowFile(this.view.api, rows, file),
        );
        app.step(`removing ${file.name}`, this.to(fewer));
      }),
    );
    fill(this.files, lines);
  }

  /**
   * @param {string} name
   * @param {string} path
   */
  openDump(name, path) {
    const settings = batchDump.value ?? { tokenizer: "", ranks: 1, mask_history: false };
    app.step("the drop", batchDump.to({ ...settings, name, path }));
  }

  drawDump() {
    const dump = batchDump.value;
    if (!dump) {
      const hint = "Check what your collator really made, and diff it with the recipe. Save it with ";
      fill(this.dumpFields, h("p.vi-note", hint, h("code", 'torch.save(batch, "batch.pt")'), "."));
      return;
    }
    const line = fileLine("dump", dump.name, () => {
      this.dumpZone[0].focus();
      app.step(`removing ${dump.name}`, batchDump.to(null));
    });
    fill(this.dumpFields, h("ul.vi-files", line), this.settingFields(dump));
  }

  /** @param {Dump} dump */
  settingFields(dump) {
    const set = (/** @type {Partial<Dump>} */ changes) =>
      batchDump.value && app.update(batchDump.to({ ...batchDump.value, ...changes }), this.dumpFields);
    const tokenizer = textInput({ value: dump.tokenizer, placeholder: "Hub id or folder" });
    // Not on each key: half a name would be asked of the Hub.
    tokenizer.addEventListener("change", () => set({ tokenizer: tokenizer.value }));
    const ranks = textInput({ type: "number", min: 1, value: dump.ranks });
    ranks.addEventListener("input", () => set({ ranks: Math.max(1, Math.floor(Number(ranks.value))) }));
    const history = switchInput({ checked: dump.mask_history });
    history.addEventListener("change", () => set({ mask_history: history.checked }));
    return [
      h("label", h("span", "Tokenizer"), tokenizer),
      h("p.vi-note", "Left empty, it is the recipe's tokenizer."),
      h("label", h("span", "Ranks"), ranks),
      h("label.vi-switch", history, "Only the last answer is meant to be trained"),
    ];
  }
}
