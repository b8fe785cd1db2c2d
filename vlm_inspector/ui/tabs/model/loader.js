// Which model is loaded, and the way to another: choose, see the size and licence, download.

import { counted, fill, h } from "../../../render/static/dom.js";
import { asError, messageOf, toJson } from "../../static/calls.js";
import { alertBox, button, primaryButton, submitting, textInput } from "../../static/controls.js";
import { connection } from "../../static/session.js";
import { Job } from "./job.js";
import { setting, working } from "./words.js";

/** @import { Loaded, Loading, ModelChoice, ModelStatus, Offer } from "../../static/payloads.js" */
/** @import { ModelView } from "./tab.js" */

/** @typedef {"choosing" | "asking" | "offering" | "loading" | "unloading" | null} Step */

const WATCH_PAUSE = 500; // ms between looks at a load under way
const USUAL = "The default for this machine";
/** @type {Record<string, string | undefined>} */
const DEVICES = { cpu: "the CPU", cuda: "a GPU", mps: "an Apple GPU" };

const gigabytes = (/** @type {number} */ bytes) => `${(bytes / 1e9).toFixed(2)} GB`;

export class Loader {
  /** @type {ModelStatus | null} */
  status = null;
  /** @type {Step} */
  step = null;
  /** @type {ModelChoice} */
  choice = { name: "", engine: "" };
  /** @type {Offer | null} */
  offer = null;
  /** @type {Job | null} */
  job = null;
  watch = 0;

  body = h(".vi-loader-body", working("Asking the app…"));
  alert = alertBox("model-error");
  element = h(
    ".vi-main",
    h("section.vi-card.vi-loader", { "data-testid": "loader", "aria-label": "The model" }, this.body),
    this.alert,
  );
  back = button("Cancel", () => this.cancel());
  change = button("Change model", () => this.enter("choosing"));
  accept = primaryButton("Download and load", () => this.load());
  meter = h(".vi-about");

  /**
   * @param {ModelView} view
   * @param {(loaded: Loaded | null, isOwnDoing: boolean) => void} onChange is called when another model is loaded, or none
   */
  constructor({ api, data }, onChange) {
    this.api = api;
    this.data = data;
    this.onChange = onChange;
    const offered = data.offered?.map((name) => h("option", { value: name }, name));
    this.name = offered
      ? h("select.vi-input", h("option", { value: "" }, USUAL), offered)
      : textInput({ placeholder: USUAL });
    const engines = data.engines.map((engine) => h("option", engine));
    this.engine = h("select.vi-input", engines);
    /** Of the focus, when its control goes. */
    this.heirs = [this.name, this.back, this.change];
  }

  async refresh() {
    clearTimeout(this.watch);
    try {
      const status = await this.api.status();
      const before = this.status;
      this.status = status;
      if (toJson(status.loaded) !== toJson(before?.loaded ?? null)) {
        const isOwnDoing = this.step === "loading" || this.step === "unloading";
        const cause = connection.condition.wasRestarted ? "when the app was restarted" : "from another window";
        if (before?.loaded && !isOwnDoing) fill(this.alert, `${before.loaded.offer.name} was unloaded ${cause}.`);
        this.onChange(status.loaded, isOwnDoing);
      }
      if (toJson(status) !== toJson(before)) this.draw();
      if (status.loading || this.step === "loading") this.watch = setTimeout(() => this.refresh(), WATCH_PAUSE);
    } catch (error) {
      fill(this.alert, messageOf(error));
    }
  }

  /**
   * @param {Step} step
   * @param {string | null} [error]
   */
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
    const choice = { name: this.name.value.trim(), engine: this.engine.value };
    this.choice = choice;
    this.enter("asking");
    const offer = await this.api.offer(choice).catch(asError);
    if (this.step !== "asking" || this.choice !== choice) return;
    if (offer instanceof Error) return this.enter("choosing", offer.message);
    this.offer = offer;
    if (offer.download_bytes) this.enter("offering");
    else this.load();
  }

  async load() {
    const job = new Job(this.api, this.api.load(this.choice));
    this.job = job;
    this.enter("loading");
    this.refresh();
    const error = await job.ended;
    await this.refresh();
    if (error && !job.stopped) this.enter("choosing", error);
    else this.enter(null);
  }

  async unload() {
    this.step = "unloading";
    const failure = await this.api.unload().catch(messageOf);
    await this.refresh();
    this.enter(null, failure);
  }

  draw() {
    if (!this.status) return;
    const focused = document.activeElement;
    const hadFocus = focused instanceof HTMLElement && this.body.contains(focused);
    const parts = this.parts(this.status);
    // To put a button back in its place would lose a click that is under way.
    if (parts.length === this.body.children.length && parts.every((part, at) => part === this.body.children[at]))
      return;
    fill(this.body, parts);
    if (hadFocus) [focused, ...this.heirs].find((each) => each.isConnected)?.focus();
  }

  /**
   * @param {ModelStatus} status
   * @returns {HTMLElement[]}
   */
  parts({ unavailable, loaded, loading }) {
    const { step, offer, data } = this;
    if (unavailable)
      return [
        h(
          ".vi-about",
          h("h2", "No model can run here yet"),
          h("p", unavailable),
          h("p.vi-note", "The other tabs work without one."),
        ),
      ];
    if (step === "asking")
      return [h(".vi-about", { role: "status" }, working("Looking up the model's size and licence…")), this.back];
    if (step === "offering" && offer)
      return [about(offer, h("b", `Download: ${gigabytes(offer.download_bytes)}`)), this.accept, this.back];
    if (loading) return this.progress(loading);
    if (step === "loading" && offer) return this.progress({ name: offer.name, done: 0, total: 0 });
    if (!loaded || step === "choosing") return [this.form(Boolean(loaded))];
    const running = `${loaded.engine} on ${DEVICES[loaded.device] ?? loaded.device}`;
    const facts = about(loaded.offer, h("span", running), h("span", `Context: ${counted(loaded.context, "token")}`));
    if (data.fixed) return [facts];
    return data.offered ? [facts, this.change] : [facts, this.change, button("Unload", () => this.unload())];
  }

  /** @param {Loading} loading */
  progress({ name, done, total }) {
    const downloading = done < total;
    const words = downloading ? `Downloading: ${gigabytes(done)} of ${gigabytes(total)}` : "Loading the weights…";
    const bar = h("progress", { "aria-label": words, max: total || 1 });
    if (downloading) bar.value = done;
    fill(this.meter, h("h2", name), h(".vi-line.vi-note", bar, words));
    return downloading && this.step === "loading" ? [this.meter, this.back] : [this.meter];
  }

  /** @param {boolean} mayCancel */
  form(mayCancel) {
    return h(
      "form.vi-choose",
      { onsubmit: submitting(() => this.submit()) },
      setting(this.data.offered ? "Model" : "Model: a Hub id or a folder", this.name),
      setting("Engine", this.engine),
      h("button.vi-button.vi-primary", "Load model"),
      mayCancel && this.back,
      h(
        "p.vi-note",
        "The default is NVILA on a GPU, and the small SmolVLM without one. You see the size and licence before any download.",
      ),
    );
  }
}

/**
 * @param {Offer} offer
 * @param {HTMLElement[]} facts
 */
function about({ name, note, licence }, ...facts) {
  const terms = licence && h(/non-commercial|\bnc\b/i.test(licence) ? "b.vi-terms" : "span", `Licence: ${licence}`);
  return h(".vi-about", h("h2", name), h(".vi-line.vi-note", note && h("span", note), facts, terms));
}
