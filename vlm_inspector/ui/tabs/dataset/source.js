// The Dataset tab's side bar: what to audit.

const { h, fill, app, number, counted } = vi;
const UPLOADS_AT_ONCE = 4;
const LISTED_FILES = 6;
const CONFIG_NAME = /(\.ya?ml|(^|[\\/])args\.json)$/i;
const FILE_KINDS = [
  ["config", CONFIG_NAME],
  ["index", /(^|\/)dataset_info\.json$/i],
  ["zip", /\.zip$/i],
  ["rows", /\.((nd)?jsonl?|[ct]sv|parquet|arrow|tar|tgz)(\.gz)?$/i],
];

const kindOf = ({ name }) => FILE_KINDS.find(([, pattern]) => pattern.test(name))?.[0] ?? "media";
const named = (file) => ({ name: file.name, file });
const button = (label, onclick, attributes = {}) => h("button.vi-button", { type: "button", onclick, ...attributes }, label);
const card = (title, tools, ...body) => h(".vi-card", h(".vi-card-heading", h("h2", title), tools), body);
const field = (label, control) => h("label.vi-audit-field", h("span.vi-note", label), control);
const textInput = (attributes) => h("input.vi-input", { spellcheck: "false", autocomplete: "off", ...attributes });

/** The files of a drop, each named by its path within any folder that was dropped. */
async function withFolders(files, transfer) {
  const entries = [...(transfer?.items ?? [])].map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return files.map(named);
  const found = [];
  while (entries.length && found.length <= data.mostUploads) {
    const entry = entries.pop();
    if (entry?.isFile) found.push({ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    else if (entry && entry.name !== ".git") {
      const reader = entry.createReader();
      for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) entries.push(...some);
    }
  }
  return found;
}

class SourceForm {
  /** `audit(fresh)` is told whether a config may be new, `uploading(done, all)` of progress, and `failed` why not. */
  constructor(events) {
    const opening = data.opening ?? { path: "", config: "", media_root: "" };
    Object.assign(this, { events, uploads: [], audited: new Set(), example: false, edited: false, rounds: 0 });
    const picker = h("input", { type: "file", multiple: "", hidden: "", "data-testid": "dataset-upload" });
    picker.addEventListener("change", () => {
      this.add([...picker.files].map(named));
      picker.value = "";
    });
    this.choose = () => picker.click();
    this.drop = h("button.vi-drop", { type: "button", onclick: this.choose }, "Drop or ", h("u", "choose"), " a dataset and its media, a zip, or a trainer's config");
    this.files = h("ul.vi-files", { "data-testid": "dataset-files" });
    const oninput = () => this.setFiles([], { edited: true });
    this.path = textInput({ value: opening.path, placeholder: "File, folder, glob, Hub id or config", oninput });
    this.config = textInput({ value: opening.config, oninput: () => (this.edited = true) });
    this.mediaRoot = textInput({ value: opening.media_root, placeholder: "Beside the dataset" });
    this.format = h("select.vi-input", h("option", { value: "" }, "Recognise it"), data.formats.map((name) => h("option", name)));
    this.columns = textInput({ placeholder: "question=q, image=pic" });
    this.deep = h("input", { type: "checkbox", role: "switch" });
    this.submit = h("button.vi-button.vi-primary", { type: "submit" }, "Audit");
    const more = h(
      "details.vi-folded",
      { open: Boolean(opening.media_root || opening.config) && "" },
      h("summary", "Media folder and layout"),
      [opening.config !== "" && field("Config", this.config), field("Media folder", this.mediaRoot), field("Layout", this.format), field("Columns", this.columns)],
    );
    const onsubmit = (event) => (event.preventDefault(), this.audit());
    const deep = h("label.vi-switch", { title: "Slower, but it finds files that are cut short" }, this.deep, "Decode every picture");
    const form = h("form.vi-editor-body", { onsubmit }, this.files, this.drop, picker, data.takesPaths && field("Or its path", this.path), more, h(".vi-submit", deep, this.submit));
    this.element = card("Your dataset", null, form);
  }

  /** `Source` in dataset_files.py. */
  read() {
    const pairs = this.columns.value.split(",").filter((pair) => pair.trim()).map((pair) => pair.split(/=(.*)/s, 2).map((word) => word.trim()));
    if (pairs.some((pair) => !pair[1])) throw new Error("Columns take KEY=YOURS, with commas between: question=q, image=pic.");
    if (this.example) return { path: data.example };
    const typed = (input) => input.value.trim().replace(/^(["'])(.*)\1$/, "$2");
    const paths = { path: typed(this.path), config: typed(this.config), media_root: typed(this.mediaRoot) };
    return { uploads: this.uploads, ...paths, format: this.format.value, columns: Object.fromEntries(pairs) };
  }

  write({ uploads = [], path, config = "", media_root = "", format = "", columns = {} }, deep) {
    const example = path === data.example;
    this.setFiles(uploads, { example, edited: false });
    [this.path.value, this.config.value, this.mediaRoot.value, this.format.value] = [example ? "" : path, config, media_root, format];
    this.columns.value = Object.entries(columns).map((pair) => pair.join("=")).join(", ");
    this.deep.checked = deep;
  }

  audit() {
    this.events.audit(this.edited);
    this.edited = false;
  }

  askForMediaRoot() {
    this.mediaRoot.closest("details").open = true;
    this.mediaRoot.focus();
  }

  showExample() {
    this.path.value = this.config.value = "";
    this.setFiles([], { example: true });
    this.audit();
  }

  /** Files add up, except that one takes the place of any of its kind that has been audited. Media always stay. */
  async add(chosen) {
    if (!chosen.length) return;
    const [names, kinds] = [new Set(chosen.map(({ name }) => name)), new Set(chosen.map(kindOf))];
    kinds.delete("media");
    const stays = (file) => !names.has(file.name) && !(this.audited.has(file) && kinds.has(kindOf(file)));
    try {
      if (this.uploads.filter(stays).length + chosen.length > data.mostUploads) throw new Error(`An audit takes at most ${number(data.mostUploads)} loose files. Zip them.`);
      const added = await this.upload(chosen);
      if (!added) return;
      this.path.value = this.config.value = "";
      this.setFiles([...this.uploads.filter(stays), ...added], { edited: this.edited || kinds.has("config") || kinds.has("zip") });
      this.audit();
    } catch (error) {
      this.stopUploading();
      this.events.failed(`The upload failed. ${error.message}`);
    }
  }

  /** Null if it was stopped. */
  async upload(chosen) {
    const [round, waiting, added] = [this.rounds, [...chosen], []];
    const work = async () => {
      while (waiting.length && round === this.rounds) {
        this.events.uploading(added.length, chosen.length);
        const { name, file } = waiting.shift();
        added.push({ name, path: (await upload(file)).path });
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
    return round === this.rounds ? added.sort((a, b) => a.name.localeCompare(b.name)) : null;
  }

  stopUploading() {
    this.rounds++;
  }

  setFiles(uploads, changes) {
    Object.assign(this, { uploads, example: false }, changes);
    const item = (kind, name, files) => {
      const remove = () => (this.setFiles(uploads.filter((file) => !files.includes(file))), this.drop.focus());
      const cross = h("button.vi-icon", { type: "button", "aria-label": `Remove ${name}`, onclick: remove }, "✕");
      return h("li", h(`span.vi-kind.vi-kind-${kind}`, kind), h("bdi.vi-name", { title: name }, name), cross);
    };
    const groups = [...Map.groupBy(uploads, kindOf)].sort(([a], [b]) => (a === "media") - (b === "media"));
    const items = groups.map(([kind, files]) =>
      files.length > (kind === "media" ? 1 : LISTED_FILES) ? item(kind, counted(files.length, "file"), files) : files.map((file) => item(kind, file.name, [file])),
    );
    fill(this.files, this.example ? item("rows", "The example dataset", []) : items);
  }
}
