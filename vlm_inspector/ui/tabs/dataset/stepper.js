// Next and previous among an audit's rows, in Inspect.

import { fill, h, number } from "../../../render/static/dom.js";
import { app, banner, openInInspect } from "../../static/app.js";
import { latestOnly } from "../../static/calls.js";
import { button, shown } from "../../static/controls.js";
import { baseName } from "../../static/files.js";

/** @import { Origin } from "../../../render/static/payloads.js" */
/** @import { DatasetApi, Place } from "../../static/payloads.js" */

/** @type {Record<string, number | undefined>} */
const STEPS = { "[": -1, "]": 1 };

/** The bar stays for as long as Inspect shows its row, edited or not. */
export class Stepper {
  /** @type {Place | null} */
  place = null;
  /** @type {Origin | null} */
  origin = null;
  label = "";
  count = 0;

  words = h("span.vi-step-words", { role: "status" });
  previous = button("‹ Previous", () => this.step(-1), { title: "Key: [" });
  next = button("Next ›", () => this.step(1), { title: "Key: ]" });

  /**
   * @param {DatasetApi} api
   * @param {(place: Place) => unknown} goBack
   */
  constructor(api, goBack) {
    this.api = api;
    const back = button("← Dataset", () => this.place && goBack(this.place));
    this.element = h(
      "nav.vi-stepper",
      { "aria-label": "Rows of the dataset", "data-testid": "stepper" },
      back,
      this.words,
      this.previous,
      this.next,
    );
    this.catchUp = latestOnly((/** @type {Place} */ place) =>
      this.show(place).catch((error) => fill(this.words, h("span.vi-bad", error.message))),
    );
    app.subscribe(({ draft }) => draft.origin !== this.origin && this.close());
    document.addEventListener("keydown", ({ key, target, metaKey }) => {
      const by = STEPS[key];
      if (!by || metaKey || !this.element.checkVisibility()) return;
      if (!(target instanceof Element && target.closest("input, textarea, select"))) this.step(by);
    });
  }

  /**
   * @param {Place} place
   * @param {string} label names the rows that are stepped through
   */
  async open(place, label) {
    this.place = place;
    this.label = label;
    await this.show(place);
    fill(banner, this.element);
    openInInspect();
    await shown(this.element);
    this.next.focus();
  }

  /** @param {Place} place */
  async show(place) {
    const { count, draft } = await this.api.row(place);
    this.origin = draft.origin;
    this.count = count;
    app.update({ draft });
    const { index = 0, file, line } = draft.origin ?? {};
    const where = [file && baseName(file), line && `line ${number(line)}`].filter(Boolean).join(", ");
    const among = `${this.label}: ${number(place.at + 1)} of ${number(count)}`;
    fill(this.words, h("b", `Row ${number(index)}`), h("span.vi-note", among), h("bdi.vi-note", where));
    this.previous.ariaDisabled = String(place.at === 0);
    this.next.ariaDisabled = String(place.at === count - 1);
  }

  /** @param {number} by */
  step(by) {
    if (!this.place) return;
    const at = this.place.at + by;
    if (at < 0 || at >= this.count) return;
    this.place = { ...this.place, at };
    this.catchUp(this.place);
  }

  close() {
    this.element.remove();
  }
}
