// Next and previous among an audit's rows, in Inspect.

import { fill, h, number } from "../../../render/static/dom.js";
import { app, banner, openInInspect } from "../../static/app.js";
import { latestOnly, toJson } from "../../static/calls.js";
import { button, shown } from "../../static/controls.js";
import { baseName } from "../../static/files.js";
import { audits, opened } from "./kept.js";

/** @import { DatasetApi, Place } from "../../static/payloads.js" */

/** @type {Record<string, number | undefined>} */
const STEPS = { "[": -1, "]": 1 };

/** The bar stays for as long as Inspect shows its row, edited or not. */
export class Stepper {
  /** Where the keys have led, which may be ahead of the row on show. */
  at = 0;

  words = h("span.vi-step-words", { role: "status" });
  previous = button("‹ Previous", () => this.step(-1), { title: "Key: [" });
  next = button("Next ›", () => this.step(1), { title: "Key: ]" });

  /**
   * @param {DatasetApi} api
   * @param {(place: Place) => unknown} goBack
   */
  constructor(api, goBack) {
    this.api = api;
    const back = button("← Dataset", () => opened.value && goBack(opened.value.place));
    this.element = h(
      "nav.vi-stepper",
      { "aria-label": "Rows of the dataset", "data-testid": "stepper" },
      back,
      this.words,
      this.previous,
      this.next,
    );
    this.catchUp = latestOnly((/** @type {Place} */ place, /** @type {string} */ label) =>
      this.fetch(place, label).then(
        (changes) => app.update(changes, this),
        (error) => fill(this.words, h("span.vi-bad", error.message)),
      ),
    );
    opened.subscribe((_, source) => this.draw(source === this));
    app.subscribe(() => this.showOrHide());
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
    openInInspect(await this.fetch(place, label), "opening the row");
    await shown(this.element);
    this.next.focus();
  }

  /**
   * The changes that show a row as its audit saw it.
   * @param {Place} place
   * @param {string} label
   */
  async fetch(place, label) {
    const { count, draft, found, choice } = await this.api.row(place);
    return { ...choice, draft, found, ...opened.to({ place, label, count, origin: draft.origin }) };
  }

  showOrHide() {
    const row = opened.value;
    const isOfReport = row?.place.job === audits.value.reported?.name;
    if (!row || !isOfReport || toJson(row.origin) !== toJson(app.state.draft.origin)) this.element.remove();
    else if (this.element.parentNode !== banner) fill(banner, this.element);
  }

  /** @param {boolean} isStepping */
  draw(isStepping) {
    if (!opened.value) return;
    const { place, label, count, origin } = opened.value;
    const { index = 0, file, line } = origin ?? {};
    const where = [file && baseName(file), line && `line ${number(line)}`].filter(Boolean).join(", ");
    const among = `${label}: ${number(place.at + 1)} of ${number(count)}`;
    fill(this.words, h("b", `Row ${number(index)}`), h("span.vi-note", among), h("bdi.vi-note", where));
    this.previous.ariaDisabled = String(place.at === 0);
    this.next.ariaDisabled = String(place.at === count - 1);
    if (!isStepping) this.at = place.at;
  }

  /** @param {number} by */
  step(by) {
    const [row, at] = [opened.value, this.at + by];
    if (!row || at < 0 || at >= row.count) return;
    this.at = at;
    this.catchUp({ ...row.place, at }, row.label);
  }
}
