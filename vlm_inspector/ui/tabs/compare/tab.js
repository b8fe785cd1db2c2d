// The Compare tab. Its first column follows the recipe and options in the header.

import { diffView } from "../../../render/static/diff.js";
import { fill, h } from "../../../render/static/dom.js";
import { app, start } from "../../static/app.js";
import { latestOnly, messageOf, pictureLoader } from "../../static/calls.js";
import { alertBox, button, card, heading, onSight } from "../../static/controls.js";
import { onFiles } from "../../static/files.js";
import { isDark } from "../../static/gradio.js";
import { offersMenu } from "../../static/menus.js";
import { takeFiles } from "../inspect/intake.js";
import { board } from "./board.js";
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
  app.follow(() => tab.refresh());
  board.subscribe(() => tab.refresh());
  onFiles(view.root, (files) => takeFiles(view, files).catch((error) => fill(tab.alert, messageOf(error))));
}

class CompareTab {
  /** @type {RecipeChoice | null} The column whose options show from the start. */
  opened = null;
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
  results = h(
    ".vi-compared",
    this.board,
    h(
      ".vi-card",
      heading("Token diff", h("label.vi-push.vi-note", "First column against ", this.againstMenu)),
      this.diff,
    ),
    card("What other sizes would cost", this.plot),
  );
  element = h(
    ".vi-main",
    h(
      ".vi-compare-tools",
      h("span.vi-note", "The sample from Inspect, side by side. Drop a file here to add it."),
      h("span.vi-push", this.addMenu),
      this.twin,
    ),
    this.alert,
    this.results,
  );

  /** @param {View<CompareApi, CompareData>} view */
  constructor(view) {
    this.view = view;
    this.loadPictures = pictureLoader(view.api, () => this.drawn);
    this.redraw = latestOnly(this.draw.bind(this));
    this.columns = [new Column(this, null)];
    const rivals = view.data.rivals.filter((recipe) => recipe !== app.state.recipe).slice(0, 2);
    if (!board.value) app.set(board.to({ columns: rivals.map((recipe) => ({ recipe, options: {} })), against: 1 }));
    board.subscribe(() => this.layOut());
    this.addMenu.dataset.testid = "add-recipe";
    this.againstMenu.addEventListener("change", () =>
      app.set(board.to({ columns: this.choices, against: this.againstMenu.selectedIndex + 1 })),
    );
  }

  get choices() {
    return board.value?.columns ?? [];
  }

  /** A column stays as it is for as long as it shows its choice, so that its fields keep the focus. */
  layOut() {
    const [first, ...old] = this.columns;
    const columnOf = (/** @type {RecipeChoice} */ choice) =>
      old.find((column) => column.choice === choice) ?? new Column(this, choice, choice === this.opened);
    this.columns = [first, ...this.choices.map(columnOf)];
    const elements = this.columns.map(({ element }) => element);
    const shown = this.board.children;
    if (elements.length !== shown.length || elements.some((element, at) => element !== shown[at]))
      fill(this.board, elements);
  }

  /** @param {RecipeChoice} choice */
  add(choice, open = false) {
    this.opened = open ? choice : null;
    app.step("the new column", board.to({ columns: [...this.choices, choice], against: this.choices.length + 1 }));
  }

  /**
   * @param {Column} column
   * @param {RecipeChoice | null} choice
   */
  choose(column, choice) {
    const at = this.columns.indexOf(column) - 1;
    if (at < 0) return;
    if (choice) app.update(board.to({ against: 1, ...board.value, columns: this.choices.with(at, choice) }), column);
    else app.step("removing the column", board.to({ columns: this.choices.toSpliced(at, 1), against: 1 }));
  }

  refresh() {
    const { root } = this.view;
    this.addMenu.disabled = this.twin.disabled = this.columns.length >= start.most_columns;
    if (!root.checkVisibility()) return;
    const { recipe, options, draft } = app.state;
    const columns = this.columns.map(({ choice }) => choice ?? { recipe, options });
    const against = board.value?.against ?? 1;
    this.asked = { draft, columns, against, dark: isDark(), narrow: root.clientWidth < NARROW };
    this.redraw(this.asked, [...this.columns]);
  }

  /**
   * @param {CompareRequest} request
   * @param {Column[]} columns as they were when it was made
   */
  async draw(request, columns) {
    this.element.ariaBusy = "true";
    this.plot.classList.add("vi-outdated");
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
    this.results.hidden = this.alert.hasChildNodes();
    this.element.ariaBusy = String(request !== this.asked);
  }

  /** @param {CompareRequest} request */
  async drawCurves(request) {
    if (request !== this.asked) return;
    const source = await this.view.api.curves(request).catch(() => null);
    if (request !== this.asked) return;
    this.plot.hidden = !source;
    this.plot.classList.remove("vi-outdated");
    if (source) this.plot.src = source;
  }
}
