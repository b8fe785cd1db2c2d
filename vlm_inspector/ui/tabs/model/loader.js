// Which model is loaded, and the way to another: choose, see the size and licence, download.

const WATCH_PAUSE = 500; // ms between looks at a load under way
const DEVICES = { cpu: "the CPU", cuda: "a GPU", mps: "an Apple GPU" };
const alike = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const gigabytes = (bytes) => `${(bytes / 1e9).toFixed(2)} GB`;

class Loader {
  /** `onChange(loaded)` is called when another model is loaded, or none. */
  constructor(onChange) {
    this.onChange = onChange;
    this.body = h(".vi-loader-body", working("Asking the app…"));
    this.alert = h(".vi-alert", { role: "alert", "data-testid": "model-error" });
    this.element = h(".vi-main", h("section.vi-card.vi-loader", { "data-testid": "loader", "aria-label": "The model" }, this.body), this.alert);
    const usual = "The default for this machine";
    this.name = data.offered
      ? h("select.vi-input", h("option", { value: "" }, usual), data.offered.map((name) => h("option", { value: name }, name)))
      : h("input.vi-input", { placeholder: usual, spellcheck: "false", autocomplete: "off" });
    this.engine = h("select.vi-input", data.engines.map((engine) => h("option", engine)));
    this.back = button("Cancel", () => this.cancel());
    this.change = button("Change model", () => this.enter("choosing"));
    this.accept = button("Download and load", () => this.load(), ".vi-primary");
    this.heirs = [this.name, this.back, this.change]; // of the focus, when its control goes
    this.meter = h(".vi-about");
  }

  async refresh() {
    clearTimeout(this.watch);
    try {
      const status = await api.status();
      const before = this.status;
      this.status = status;
      if (!alike(status.loaded, before?.loaded ?? null)) {
        if (before?.loaded && this.step !== "loading") fill(this.alert, `${before.loaded.offer.name} was unloaded from another window.`);
        this.onChange(status.loaded);
      }
      if (!alike(status, before)) this.draw();
      if (status.loading || this.step === "loading") this.watch = setTimeout(() => this.refresh(), WATCH_PAUSE);
    } catch (error) {
      fill(this.alert, error.message);
    }
  }

  /** The steps are "choosing", "asking", "offering" and "loading", or none. */
  enter(step, error) {
    this.step = step;
    fill(this.alert, error);
    this.draw();
    if (document.activeElement === document.body) this.heirs.find((each) => each.isConnected)?.focus();
  }

  cancel() {
    this.job?.stop();
    if (this.step !== "loading") this.enter(null);
  }

  async submit() {
    const choice = (this.choice = { name: this.name.value.trim(), engine: this.engine.value });
    this.enter("asking");
    const offer = await api.offer(choice).catch((error) => error);
    if (this.step !== "asking" || this.choice !== choice) return;
    if (offer instanceof Error) return this.enter("choosing", offer.message);
    this.offer = offer;
    if (offer.download_bytes) this.enter("offering");
    else this.load();
  }

  async load() {
    const job = (this.job = new Job(api.load, this.choice));
    this.enter("loading");
    this.refresh();
    const error = await job.ended;
    await this.refresh();
    if (error && !job.stopped) this.enter("choosing", error);
    else this.enter(null);
  }

  async unload() {
    const failure = await api.unload().catch((error) => error.message);
    await this.refresh();
    this.enter(null, failure);
  }

  draw() {
    const focused = this.body.contains(document.activeElement) && document.activeElement;
    const parts = [this.view()].flat().filter(Boolean);
    // To put a button back in its place would lose a click that is under way.
    if (parts.length === this.body.children.length && parts.every((part, at) => part === this.body.children[at])) return;
    fill(this.body, parts);
    if (focused) [focused, ...this.heirs].find((each) => each.isConnected)?.focus();
  }

  view() {
    const { unavailable, loaded, loading } = this.status;
    if (unavailable) return h(".vi-about", h("h2", "No model can run here yet"), h("p", unavailable), h("p.vi-note", "The other tabs work without one."));
    if (this.step === "asking") return [h(".vi-about", { role: "status" }, working("Looking up the model's size and licence…")), this.back];
    if (this.step === "offering") return [this.about(this.offer, h("b", `Download: ${gigabytes(this.offer.download_bytes)}`)), this.accept, this.back];
    if (loading || this.step === "loading") return this.progress(loading ?? this.offer);
    if (!loaded || this.step === "choosing") return this.form(loaded);
    const running = `${loaded.engine} on ${DEVICES[loaded.device] ?? loaded.device}`;
    return [
      this.about(loaded.offer, h("span", running), h("span", `Context: ${counted(loaded.context, "token")}`)),
      !data.fixed && this.change,
      !data.fixed && !data.offered && button("Unload", () => this.unload()),
    ];
  }

  about({ name, note, licence }, ...facts) {
    const terms = licence && h(/non-commercial|\bnc\b/i.test(licence) ? "b.vi-terms" : "span", `Licence: ${licence}`);
    return h(".vi-about", h("h2", name), h(".vi-line.vi-note", note && h("span", note), facts, terms));
  }

  progress({ name, done, total }) {
    const downloading = done < total;
    const words = downloading ? `Downloading: ${gigabytes(done)} of ${gigabytes(total)}` : "Loading the weights…";
    const bar = h("progress", { "aria-label": words, max: total || 1 });
    if (downloading) bar.value = done;
    return [fill(this.meter, h("h2", name), h(".vi-line.vi-note", bar, words)), downloading && this.step === "loading" && this.back];
  }

  form(loaded) {
    const onsubmit = (event) => (event.preventDefault(), this.submit());
    const field = (label, control) => h("label.vi-setting", h("span.vi-note", label), control);
    return h(
      "form.vi-choose",
      { onsubmit },
      field(data.offered ? "Model" : "Model: a Hub id or a folder", this.name),
      field("Engine", this.engine),
      h("button.vi-button.vi-primary", "Load model"),
      loaded && this.back,
      h("p.vi-note", "The default is NVILA on a GPU, and the small SmolVLM without one. You see the size and licence before any download."),
    );
  }
}
