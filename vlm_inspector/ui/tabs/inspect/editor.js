// The left side of Inspect: the files, and the conversation as turns or as a dataset row.

const { h, fill, app } = vi;
const ROLES = ["system", "user", "assistant"];
const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|flv|ogv|wmv|mpe?g|ts)$/i;
const LONG_TEXT = 1000;
const ROW_NAME = /\.jsonl?$/i;

const iconButton = (glyph, label, onclick) => h("button.vi-icon", { type: "button", "aria-label": label, title: label, onclick }, glyph);
const marker = (kind) => `<${kind}>`;

/** The turns with one more marker, or one fewer, for as long as their count differs from the files'. */
function withMarkers(turns, files) {
  const edited = turns.map((turn) => ({ ...turn }));
  const first = edited.find(({ role }) => role === "user");
  for (const kind of ["video", "image"]) {
    const typed = edited.reduce((sum, { text }) => sum + text.split(marker(kind)).length - 1, 0);
    let missing = files.filter((file) => file.kind === kind).length - typed;
    if (missing > 0 && first) Object.assign(first, { text: `${marker(kind)}\n`.repeat(missing) + first.text, written: null });
    for (; missing < 0; missing++) {
      const last = edited.findLast(({ text }) => text.includes(marker(kind)));
      Object.assign(last, { text: last.text.replace(new RegExp(`^(.*)${marker(kind)}\\n?`, "s"), "$1"), written: null });
    }
  }
  return edited;
}

/** The n-th marker of a kind takes the n-th file of that kind; files without a marker come last. */
function inMarkerOrder(turns, files) {
  const left = [...files];
  const marked = turns
    .flatMap(({ text }) => text.match(/<image>|<video>/g) ?? [])
    .flatMap((typed) => {
      const at = left.findIndex(({ kind }) => marker(kind) === typed);
      return at < 0 ? [] : left.splice(at, 1);
    });
  return [...marked, ...left];
}

function asRow({ turns, files }) {
  const row = {};
  for (const [kind, group] of Map.groupBy(files, (file) => file.kind)) {
    row[kind] = group.length > 1 ? group.map(({ name }) => name) : group[0].name;
  }
  const names = { user: "human", assistant: "gpt" };
  row.conversations = turns.map(({ role, text }) => ({ from: names[role] ?? role, value: text }));
  return JSON.stringify(row, null, 2);
}

class Editor {
  constructor(complain, isExample) {
    Object.assign(this, { complain, isExample });
    const picker = h("input", { type: "file", multiple: "", hidden: "", "data-testid": "upload" });
    picker.addEventListener("change", () => this.add([...picker.files]).then(() => (picker.value = "")));
    this.drop = h("button.vi-drop", { type: "button", onclick: () => picker.click() });
    this.files = h("ul.vi-files", { "data-testid": "files" });
    this.modes = h(".vi-segments.vi-push");
    this.body = h(".vi-conversation");
    this.element = h(
      ".vi-card.vi-editor",
      h(".vi-card-heading", h("h2", "Your sample"), this.modes),
      h(".vi-editor-body", this.files, this.drop, picker, this.body),
    );
    this.setBusy(false);
    app.subscribe(({ draft }, source) => {
      if (draft.files !== this.draft?.files) this.drawFiles(draft);
      const redraw = draft !== this.draft && source !== this;
      this.draft = draft;
      if (redraw) this.drawConversation(draft);
    });
  }

  /** Typing passes `this` as the source, so that the field under the cursor is left alone. */
  change(changes, source) {
    const draft = { ...this.draft, remarks: [], unreadable: null, ...changes };
    const files = inMarkerOrder(draft.turns, draft.files);
    if (draft.mode === "turns" && files.some((file, at) => file !== draft.files[at])) draft.files = files;
    app.update({ draft }, source);
  }

  setFiles(files) {
    this.change({ files, turns: withMarkers(this.draft.turns, files) });
  }

  setBusy(busy) {
    fill(this.drop, busy ? "Uploading…" : ["Drop, paste or ", h("u", "choose"), " images and videos"]);
  }

  /** One's own files take the place of an example's. A JSON file is taken as rows. */
  async add(chosen) {
    this.setBusy(true);
    try {
      const added = [];
      for (const file of chosen) {
        if (ROW_NAME.test(file.name)) this.change({ mode: "row", text: await this.rowsIn(file), row: 0 });
        else {
          const kind = file.type.startsWith("video/") || VIDEO_NAME.test(file.name) ? "video" : "image";
          added.push({ kind, name: file.name, source: (await upload(file)).path });
        }
      }
      if (added.length) this.setFiles([...this.draft.files.filter((file) => !this.isExample(file)), ...added]);
    } catch (error) {
      this.complain(`The upload failed: ${error.message}`);
    }
    this.setBusy(false);
  }

  rowsIn(file) {
    if (file.size > data.rowBytes) throw new Error(`${file.name} is too large to edit here. Paste one of its rows.`);
    return file.text();
  }

  drawFiles({ files }) {
    const item = (file) =>
      h(
        "li",
        h("span.vi-kind", file.kind),
        h("bdi.vi-name", { title: file.name }, file.name),
        iconButton("✕", `Remove ${file.name}`, () => {
          this.setFiles(this.draft.files.filter((other) => other !== file));
          this.drop.focus();
        }),
      );
    fill(this.files, files.map(item));
  }

  drawConversation(draft) {
    const tab = (mode, label) =>
      h("button.vi-button", { type: "button", "aria-pressed": String(draft.mode === mode), onclick: () => this.switchTo(mode) }, label);
    fill(this.modes, tab("turns", "Turns"), tab("row", "Dataset row"));
    if (draft.mode === "row") return fill(this.body, this.rowFields(draft));
    const add = h("button.vi-button", { type: "button", onclick: () => this.addTurn() }, "+ Add a turn");
    fill(this.body, draft.turns.map((turn, index) => this.turnFields(turn, index)), add);
  }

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
      const read = edited ? await api.as_turns(draft).catch(() => draft) : draft;
      this.turnsOfText = read.turns;
      app.update({ draft: { ...read, mode, text: draft.text, row: draft.row } });
    }
    this.modes.querySelector('[aria-pressed="true"]').focus();
  }

  rowFields({ text, row }) {
    const paste = ({ target }) => this.change({ text: target.value }, this);
    const pick = ({ target }) => this.change({ row: Math.max(0, Math.floor(target.value)) }, this);
    return [
      h("textarea.vi-input.vi-row-text", { value: text, "aria-label": "Dataset row", spellcheck: "false", oninput: paste }),
      h(
        ".vi-row-tools",
        h("span.vi-note", "JSON or JSONL. Its media are matched to the files above by name."),
        h("label.vi-note", "Row ", h("input.vi-input", { type: "number", min: 0, value: row, oninput: pick })),
      ),
    ];
  }

  turnFields({ role, text }, index) {
    const edit = (changes) => this.change({ turns: this.draft.turns.with(index, { ...this.draft.turns[index], ...changes }) }, this);
    const field = h("textarea", { value: text, "aria-label": `Text of turn ${index + 1}`, spellcheck: "false" });
    // A field that grows with its text is measured on every key, which is slow for a long one.
    const fit = (text) => field.classList.toggle("vi-long", text.length > LONG_TEXT);
    field.addEventListener("input", () => {
      fit(field.value);
      edit({ text: field.value, written: null });
    });
    fit(text);
    const roles = [...new Set([...ROLES, role])].map((name) => h("option", { value: name, selected: name === role && "" }, name));
    const remove = () => {
      this.change({ turns: this.draft.turns.toSpliced(index, 1) });
      this.body.lastChild.focus();
    };
    return h(
      ".vi-turn-fields",
      h("select", { "aria-label": `Role of turn ${index + 1}`, onchange: ({ target }) => edit({ role: target.value }) }, roles),
      iconButton("✕", `Remove turn ${index + 1}`, remove),
      field,
    );
  }

  addTurn() {
    const { turns } = this.draft;
    this.change({ turns: [...turns, { role: turns.at(-1)?.role === "user" ? "assistant" : "user", text: "" }] });
    [...this.body.querySelectorAll("textarea")].at(-1).focus();
  }
}
