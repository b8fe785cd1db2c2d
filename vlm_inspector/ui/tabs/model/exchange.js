// One question in the chat and its answer, which can be put into the sample.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { asError } from "../../static/calls.js";
import { button } from "../../static/controls.js";
import { working } from "./words.js";

/** @import { EditorSample, JobState, ModelApi, Turn } from "../../static/payloads.js" */

/** @typedef {{question: string, answer: string, summary: string, isWhole: boolean}} Said */

export class Exchange {
  isWhole = false;
  answer = "";
  summary = "";
  /** @type {{before: EditorSample, after: EditorSample} | null} */
  kept = null;

  text = h("p.vi-answer", { dir: "auto", "data-testid": "answer" });
  figures = h("p.vi-note", { "data-testid": "speed" });
  keeper = button("Put in the sample", () => this.keep());
  outcome = h("span.vi-note", { role: "status" });

  /**
   * @param {ModelApi} api
   * @param {string} question
   */
  constructor(api, question) {
    this.api = api;
    this.question = question;
    this.element = h(".vi-exchange", h("p.vi-question", { dir: "auto" }, question), this.text, this.figures);
    this.draw({});
  }

  /**
   * @param {ModelApi} api
   * @param {Said} said
   */
  static of(api, { question, answer, summary, isWhole }) {
    const exchange = new Exchange(api, question);
    exchange.draw({ text: answer, summary });
    exchange.finish(isWhole);
    return exchange;
  }

  /** @returns {Said} */
  said() {
    const { question, answer, summary, isWhole } = this;
    return { question, answer, summary, isWhole };
  }

  turns() {
    return /** @type {Turn[]} */ ([
      { role: "user", text: this.question },
      { role: "assistant", text: this.answer },
    ]);
  }

  /** @param {JobState} state */
  draw({ ahead, text = "", summary = "" }) {
    this.answer = text;
    this.summary = summary;
    fill(this.text, text);
    fill(this.figures, summary || working("Reading the prompt…", ahead));
  }

  /** @param {boolean} isWhole */
  finish(isWhole) {
    this.isWhole = isWhole;
    if (!isWhole) fill(this.figures, h("span.vi-bad", "This answer was cut short."));
    this.element.append(h(".vi-keep", this.keeper, this.outcome));
  }

  async keep() {
    if (this.kept) return this.undo(this.kept);
    const { draft } = app.state;
    const changed = await this.api.keep({ draft, question: this.question, answer: this.answer }).catch(asError);
    if (changed instanceof Error) fill(this.outcome, changed.message);
    else if (draft === app.state.draft) {
      this.kept = { before: draft, after: changed };
      app.step("putting the answer in the sample", { draft: changed });
      fill(this.keeper, "Undo");
      fill(this.outcome, "It is now the sample's last answer.");
    }
  }

  /** @param {{before: EditorSample, after: EditorSample}} kept */
  undo({ before, after }) {
    const untouched = app.state.draft === after;
    if (untouched) app.step("taking the answer out", { draft: before });
    this.kept = null;
    fill(this.keeper, "Put in the sample");
    fill(this.outcome, !untouched && "The sample has changed since. Undo, at the top, goes back step by step.");
  }
}
