// The model's own tokens for the sample, their loss, and how the prompt at inference differs from them.

import { counted, fill, h, number } from "../../../render/static/dom.js";
import { spelled } from "../../../render/static/spelling.js";
import { Viewer } from "../../../render/static/viewer.js";
import { openInInspect } from "../../static/app.js";
import { pictureLoader } from "../../static/calls.js";
import { button, heading, ignoringDoubleClicks, primaryButton, switchInput } from "../../static/controls.js";
import { Job } from "./job.js";
import { LossTable, rise } from "./table.js";
import { Tiles } from "./tiles.js";
import { fixed, working } from "./words.js";

/** @import { Current, ModelApi, ModelRequest, ModelTokens, Scored, TokenScore } from "../../static/payloads.js" */

export class Loss {
  /** @type {ModelRequest | null} */
  request = null;
  /** @type {ModelTokens["row"] | null} */
  row = null;
  /** What a score was made on, as JSON. */
  subject = "";
  /** @type {Scored | null} */
  score = null;
  /** @type {Job | null} */
  job = null;

  source = h(".vi-source", { "data-testid": "source" });
  blank = switchInput({ checked: true });
  blankSwitch = h("label.vi-switch.vi-push", this.blank, "With a blank picture too");
  action = ignoringDoubleClicks(primaryButton("", () => (this.job ? this.reset() : this.run())));
  figures = h(".vi-summary", { role: "status", "data-testid": "loss" });
  byLoss = button("Loss", () => this.shade(false));
  byRise = button("Rise with a blank picture", () => this.shade(true));
  shading = h(".vi-segments", { role: "group", "aria-label": "Colour the tokens by" }, this.byLoss, this.byRise);
  table = new LossTable((position) => this.point(position));
  tableTitle = h("span");
  serving = h(".vi-padded", { "data-testid": "serving" });

  /**
   * @param {ModelApi} api
   * @param {() => void} onFailure
   */
  constructor(api, onFailure) {
    this.api = api;
    this.onFailure = onFailure;
    const stage = h(".vi-scored");
    this.viewer = new Viewer(stage, { loadPictures: pictureLoader(api, () => this.request?.current.draft) });
    for (const type of ["click", "keydown"]) stage.addEventListener(type, () => this.choosePinned());
    this.tiles = new Tiles(api, this.viewer.pictures.cache, onFailure);
    this.results = h(
      ".vi-results",
      h("section.vi-card", heading(this.tableTitle), this.table.element),
      this.tiles.element,
    );
    const tools = h(".vi-loss-tools", this.blankSwitch, this.action);
    this.element = h(
      ".vi-main.vi-loss",
      h(
        "section.vi-card",
        heading("Loss", tools),
        h(".vi-padded", h(".vi-means", this.figures, this.shading), this.source),
      ),
      stage,
      this.results,
      h("section.vi-card", heading("Train against serve"), this.serving),
    );
  }

  /**
   * A score stays for as long as the tokens and pictures are the ones that it was made on.
   * @param {ModelRequest} request
   * @param {ModelTokens} tokens
   */
  follow(request, tokens) {
    const { row } = tokens;
    this.request = request;
    fill(this.source, sourceLine(tokens, request.current));
    const subject = JSON.stringify([request.model, tokens.options, row]);
    if (subject === this.subject) return;
    this.subject = subject;
    this.row = row;
    this.blankSwitch.hidden = !row.encoding?.visualCount;
    this.action.disabled = Boolean(row.rejection) || !row.encoding?.trainedCount;
    fill(this.serving, servingView(tokens));
    this.reset();
  }

  /** @param {string} [error] */
  reset(error) {
    this.job?.stop();
    this.job = this.score = null;
    this.tiles.choose(null);
    this.results.hidden = this.shading.hidden = true;
    if (this.row) this.viewer.draw(this.row);
    const hint = this.action.disabled
      ? "No token of this sample is trained, so it has no loss."
      : "Score the sample to see the model's loss on each trained token.";
    fill(this.figures, error ? h(".vi-alert", error) : hint);
    fill(this.action, "Score the sample");
  }

  async run() {
    if (!this.request) return;
    this.reset();
    const started = this.api.score({ ...this.request, blank: this.blank.checked });
    const job = new Job(this.api, started, (state) => {
      if (job !== this.job) return;
      if (state.score) this.draw(state.score);
      else fill(this.figures, working("Scoring…", state.ahead));
    });
    this.job = job;
    fill(this.action, "Stop");
    fill(this.figures, working("Scoring…"));
    const error = await job.ended;
    if (job !== this.job) return;
    this.job = null;
    fill(this.action, "Score again");
    if (error || !this.score) this.reset(error ?? "The page was out of touch for too long, so scoring stopped.");
    if (error) this.onFailure();
  }

  /** @param {Scored} score */
  draw(score) {
    this.score = score;
    const blank = score.blank_loss != null;
    const mean = stat(score.loss, `mean over ${counted(score.tokens.length, "trained token")}`);
    fill(this.figures, mean, blank && stat(score.blank_loss, "with a blank picture"));
    fill(this.tableTitle, blank ? "Does the answer need the picture?" : "Trained tokens");
    this.table.draw(score);
    this.results.hidden = false;
    this.shading.hidden = !blank;
    this.tiles.element.hidden = !score.row.encoding?.visualCount;
    this.shade(false);
    const need = (/** @type {TokenScore} */ token) => (blank ? rise(token) : token.loss);
    this.point(score.tokens.reduce((best, each) => (need(each) > need(best) ? each : best)).position);
  }

  /** @param {boolean} byRise */
  shade(byRise) {
    if (!this.score) return;
    const { row, pictureOverlay } = this.score;
    this.byLoss.ariaPressed = String(!byRise);
    this.byRise.ariaPressed = String(byRise);
    const overlay = byRise ? { ...pictureOverlay, alternatives: row.overlay?.alternatives ?? {} } : row.overlay;
    this.viewer.draw({ ...row, overlay });
    if (this.tiles.chosen) this.point(this.tiles.chosen.token.position);
  }

  /**
   * Chooses a token, and pins it in the mask.
   * @param {number} position
   */
  point(position) {
    const element = this.viewer.revealToken(position);
    if (element) this.viewer.pin(this.viewer.selection(element));
    this.choose(position);
  }

  choosePinned() {
    const target = this.viewer.pinned?.target;
    if (target && "start" in target) this.choose(target.start);
  }

  /** @param {number} position */
  choose(position) {
    const { request, score } = this;
    const token = score?.tokens.find((each) => each.position === position);
    if (!token || !score || !request) return;
    this.tiles.choose({ request, row: score.row, token });
    this.table.mark(position);
  }
}

/**
 * @param {number | null} loss
 * @param {string} words
 */
function stat(loss, words) {
  return [h("span.vi-stat", h("b", fixed(loss)), ` ${words}`), " "];
}

/**
 * @param {ModelTokens} tokens
 * @param {Current} current
 */
function sourceLine({ row, options, inspectable }, current) {
  const { name, trainer } = row.recipe;
  const set = Object.entries(options).map(([option, value]) => h("code.vi-quote", `${option} = ${value}`));
  const onclick = () => openInInspect({ draft: current.draft, recipe: name, options });
  const open = inspectable && h("button.vi-open", { type: "button", onclick }, "Open these in Inspect");
  return [
    h("span", "Tokens of the recipe ", h("b", name), ` (${trainer}), with${set.length ? "" : " its default options."}`),
    set,
    h(
      "span",
      current.recipe === name
        ? "The options above apply. "
        : `The recipe above, ${current.recipe}, is not this model's. `,
      open,
    ),
  ];
}

/** @param {ModelTokens} tokens */
function servingView({ serving, row }) {
  if (typeof serving === "string") return h("p.vi-note", serving);
  if (!row.roles.includes("assistant"))
    return h("p.vi-note", "The sample has no answer, so there is nothing to compare.");
  if (!serving)
    return h(
      "p",
      h("b", "The same."),
      " At inference, each answer's prompt is just what the trainer puts before that answer.",
    );
  const { turn, position, before, training, serving: inference } = serving;
  /** @type {(name: string, rest: string) => HTMLElement[]} */
  const line = (name, rest) => [
    h("dt.vi-note", name),
    h("dd", h("span.vi-note", spelled(before)), h("mark", rest ? spelled(rest) : h("i", "cut off"))),
  ];
  return [
    h(
      "p",
      h("b.vi-bad", "They differ."),
      ` The prompt for turn ${turn + 1} first departs from the training tokens at index ${number(position)}.`,
    ),
    h("dl.vi-departure", line("Training", training), line("Inference", inference)),
  ];
}
