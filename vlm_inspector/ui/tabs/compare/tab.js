// The Compare tab. Its first column follows the recipe and options in the header.

import { diffView } from "../../../render/static/diff.js";
import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { latestOnly, messageOf, pictureLoader } from "../../static/calls.js";
import { alertBox, button, card, heading, onSight } from "../../static/controls.js";
import { isDark } from "../../static/gradio.js";
import { offersMenu } from "../../static/menus.js";
import { Column } from "./column.js";

/** @import { View } from "../../static/calls.js" */
/** @import { CompareApi, CompareData, CompareRequest, EditorSample, RecipeChoice } from "../../static/payloads.js" */

const CURVE_DELAY = 250; // ms without a change before the plot is drawn
const NARROW = 700; // px

/** @param {View<CompareApi, CompareData>} view */
export function mountCompare(view) {
  const tab = new CompareTab(view);
  fill(view.root, tab.element);
  // Edits made in another tab are caught up with when this one shows.
  onSight(view.root, () => tab.refresh());
  app.subscribe(() => tab.refresh());
}

class CompareTab {
  against = 1;
  /** @type {EditorSample | null} */
  drawn = null;
  /** @type {CompareRequest | null} */
  asked = null;

  alert = alertBox();
  board = h(".vi-columns", { "data-testid": "columns" });
  diff = h(".vi-diff-body", { tabindex: 0, role: "group", "aria-label": "Token diff" });
  againstMenu = h("select.vi-input", { "aria-label": "The other side" });
  plot = h("img.vi-curves", {
    alt: "Visual tokens against image size and video length, with this sample marked",
    "data-testid": "curves",
    hidden: "",
  });
  addMenu = offersMenu("Add a recipe", (choice) => this.add(choice));
  twin = button("Same recipe, other options", () =>
    this.add({ recipe: app.state.recipe, options: app.state.options }, true),
  );
  element = h(
    ".vi-main",
    h(
      ".vi-compare-tools",
      h("span.vi-note", "The sample from Inspect, side by side."),
      h("span.vi-push", this.addMenu),
      this.twin,
    ),
    this.alert,
    this.board,
    h(
      ".vi-card",
      heading("Token diff", h("label.vi-push.vi-note", "First column against ", this.againstMenu)),
      this.diff,
    ),
    card("What other sizes would cost", this.plot),
  );

  /** @param {View<CompareApi, CompareData>} view */
  constructor(view) {
    this.view = view;
    this.loadPictures = pictureLoader(view.api, () => this.drawn);
    this.redraw = latestOnly(this.draw.bind(this));
    const rivals = view.data.rivals.filter((recipe) => recipe !== app.state.recipe).slice(0, 2);
    /** @type {Column[]} */
    this.columns = [null, ...rivals.map((recipe) => ({ recipe, options: {} }))].map(
      (choice) => new Column(this, choice),
    );
    this.board.append(...this.columns.map(({ element }) => element));
    this.addMenu.dataset.testid = "add-recipe";
    this.againstMenu.addEventListener("change", () => this.setAgainst(this.againstMenu.selectedIndex + 1));
  }

  /** @param {RecipeChoice} choice */
  add(choice, open = false) {
    const column = new Column(this, choice, open);
    this.columns.push(column);
    this.board.append(column.element);
    this.setAgainst(this.columns.length - 1);
  }

  /** @param {Column} column */
  remove(column) {
    this.columns = this.columns.filter((other) => other !== column);
    column.element.remove();
    this.setAgainst(1);
  }

  /** @param {number} column */
  setAgainst(column) {
    this.against = column;
    this.refresh();
  }

  refresh() {
    const { root, data } = this.view;
    this.addMenu.disabled = this.twin.disabled = this.columns.length >= data.most;
    if (!root.checkVisibility()) return;
    const { recipe, options, draft } = app.state;
    const columns = this.columns.map(({ choice }) => choice ?? { recipe, options });
    this.asked = { draft, columns, against: this.against, dark: isDark(), narrow: root.clientWidth < NARROW };
    this.redraw(this.asked, [...this.columns]);
  }

  /**
   * @param {CompareRequest} request
   * @param {Column[]} columns as they were when it was made
   */
  async draw(request, columns) {
    this.element.ariaBusy = "true";
    try {
      const reply = await this.view.api.compare(request);
      this.drawn = request.draft;
      for (const [at, column] of columns.entries()) column.draw(reply.columns[at], request.columns[at]);
      const others = columns
        .slice(1)
        .map(({ label }, at) => h("option", { selected: at + 1 === request.against }, label));
      fill(this.againstMenu, others);
      fill(this.diff, typeof reply.diff === "string" ? h("p.vi-empty", reply.diff) : diffView(reply.diff));
      fill(this.alert);
      setTimeout(() => this.drawCurves(request), CURVE_DELAY);
    } catch (error) {
      fill(this.alert, messageOf(error));
    }
    this.element.ariaBusy = String(request !== this.asked);
  }

  /** @param {CompareRequest} request */
  async drawCurves(request) {
    if (request !== this.asked) return;
    const source = await this.view.api.curves(request).catch(() => null);
    if (request !== this.asked) return;
    this.plot.hidden = !source;
    if (source) this.plot.src = source;
  }
}
