// The left side of Batch: rows with their files, and a trainer's own dump.

const { h, fill, app } = vi;
const ROWS_NAME = /\.jsonl?$/i;
const HOLDS_IDS = /"(input_ids|tokens|token_ids)"\s*:\s*\[\s*[[\d-]/;

class BatchInputs {
  /** `onChange()` follows each change of `draft` or `dump`. */
  constructor(onChange, complain) {
    Object.assign(this, { onChange, complain, draft: data.draft, dump: null, settings: { tokenizer: "", ranks: 1, mask_history: false } });
    const oninput = ({ target }) => this.change({ text: target.value });
    this.text = h("textarea.vi-input.vi-row-text", { value: this.draft.text, "aria-label": "Rows of the batch", spellcheck: "false", oninput });
    this.files = h("ul.vi-files", { "data-testid": "batch-files" });
    this.dumpFields = h(".vi-dump-fields");
    const card = (title, ...body) => h(".vi-card", h(".vi-card-heading", h("h2", title)), h(".vi-editor-body", body));
    this.cards = [
      card("Your rows", this.text, this.files, this.dropZone("batch-upload", "rows (JSON, JSONL) and their media")),
      card("Your own trainer", this.dumpFields, this.dropZone("batch-dump", "a batch that it saved: .pt, .npz, .safetensors, .json", true)),
    ];
    this.drawFiles();
    this.drawDump();
  }

  change(changes) {
    this.draft = { ...this.draft, ...changes };
    this.onChange();
  }

  dropZone(id, what, isDump = false) {
    const picker = h("input", { type: "file", multiple: !isDump && "", hidden: "", "data-testid": id });
    const zone = h("button.vi-drop", { type: "button", onclick: () => picker.click() }, "Drop or ", h("u", "choose"), ` ${what}`);
    picker.addEventListener("change", () => this.add([...picker.files], isDump).then(() => (picker.value = "")));
    return [zone, picker];
  }

  /** One's own media take the place of the example's. */
  async add(chosen, isDump = false) {
    const added = [];
    root.classList.add("vi-uploading");
    try {
      for (const file of chosen) {
        const isRows = ROWS_NAME.test(file.name) && !HOLDS_IDS.test(await file.slice(0, 1 << 22).text());
        if (isDump || (!isRows && data.dumpEndings.some((ending) => file.name.toLowerCase().endsWith(ending)))) {
          this.dump = { name: file.name, path: (await upload(file)).path };
        } else if (isRows) await this.takeRows(file);
        else added.push({ kind: file.type.startsWith("video/") ? "video" : "image", name: file.name, source: (await upload(file)).path });
      }
      const kept = this.draft.files.filter((file) => !data.draft.files.includes(file) && !added.some(({ name }) => name === file.name));
      this.setFiles(added.length ? [...kept, ...added] : this.draft.files);
      this.drawDump();
    } catch (error) {
      this.complain(`The upload failed: ${error.message}`);
    }
    root.classList.remove("vi-uploading");
  }

  async takeRows(file) {
    if (file.size > data.rowBytes) throw new Error(`${file.name} is too large to edit here. Paste one batch of its rows.`);
    this.text.value = await file.text();
    this.draft = { ...this.draft, text: this.text.value };
  }

  setFiles(files) {
    this.change({ files });
    this.drawFiles();
  }

  fileLine(kind, name, remove) {
    const label = `Remove ${name}`;
    const onclick = ({ target }) => {
      target.closest(".vi-card").querySelector(".vi-drop").focus();
      remove();
    };
    return h("li", h("span.vi-kind", kind), h("bdi.vi-name", { title: name }, name), h("button.vi-icon", { type: "button", "aria-label": label, title: label, onclick }, "✕"));
  }

  drawFiles() {
    const without = (file) => () => this.setFiles(this.draft.files.filter((other) => other !== file));
    fill(this.files, this.draft.files.map((file) => this.fileLine(file.kind, file.name, without(file))));
  }

  closeDump() {
    this.dump = null;
    this.drawDump();
    this.onChange();
  }

  drawDump() {
    if (!this.dump) {
      return fill(this.dumpFields, h("p.vi-note", "Check what your collator really made, and diff it with the recipe. Save it with ", h("code", 'torch.save(batch, "batch.pt")'), "."));
    }
    const set = (changes) => (Object.assign(this.settings, changes), this.onChange());
    const field = (name, attributes) => h("label", h("span", name), h("input.vi-input", { spellcheck: "false", autocomplete: "off", ...attributes }));
    const { tokenizer, ranks, mask_history: lastOnly } = this.settings;
    const history = h("input", { type: "checkbox", role: "switch", checked: lastOnly, onchange: ({ target }) => set({ mask_history: target.checked }) });
    fill(
      this.dumpFields,
      h("ul.vi-files", this.fileLine("dump", this.dump.name, () => this.closeDump())),
      // Not on each key: half a name would be asked of the Hub.
      field("Tokenizer", { value: tokenizer, placeholder: "Hub id or folder", onchange: ({ target }) => set({ tokenizer: target.value }) }),
      h("p.vi-note", "Left empty, it is the recipe's tokenizer."),
      field("Ranks", { type: "number", min: 1, value: ranks, oninput: ({ target }) => set({ ranks: Math.max(1, Math.floor(target.value)) }) }),
      h("label.vi-switch", history, "Only the last answer is meant to be trained"),
    );
  }

  /** `Request` in batch.py. */
  request(row) {
    const { recipe, options } = app.state;
    return { current: { recipe, options, draft: { ...this.draft, row } }, dump: this.dump && { path: this.dump.path, ...this.settings } };
  }
}
