// One recipe's column in Compare.

import { fill, h } from "../../../render/static/dom.js";
import { rowFindings } from "../../../render/static/findings.js";
import { PicturePane } from "../../../render/static/pictures.js";
import { Sequence } from "../../../render/static/sequence.js";
import { summaryLine } from "../../../render/static/summary.js";
import { recipeNamed } from "../../static/app.js";
import { chosenOffer } from "../../static/choices.js";
import { removeButton } from "../../static/controls.js";
import { RecipeMenus } from "../../static/menus.js";
import { namesSet, optionFields } from "../../static/options.js";

/** @import { LoadPictures } from "../../../render/static/pictures.js" */
/** @import { Compared, RecipeChoice } from "../../static/payloads.js" */

/**
 * @typedef {object} Board
 * @property {LoadPictures} loadPictures
 * @property {(column: Column, choice: RecipeChoice | null) => void} choose null removes the column
 */

export class Column {
  label = "";
  title = h("h2");
  menus = new RecipeMenus(
    (recipe) => (recipe === this.choice?.recipe ? this.choice.options : {}),
    (choice) => {
      this.show(choice);
      this.board.choose(this, choice);
    },
  );
  fields = h(".vi-options");
  figures = h(".vi-summary", { "data-testid": "column-summary" });
  findings = h(".vi-findings-card");

  /**
   * @param {Board} board
   * @param {RecipeChoice | null} choice is null for the first column
   * @param {boolean} open whether its options show
   */
  constructor(board, choice, open = false) {
    this.choice = choice;
    this.pictures = new PicturePane(board.loadPictures);
    this.options = choice ? h("summary") : h("span");
    this.board = board;
    const options = choice
      ? h("details.vi-column-options", { open }, this.options, this.fields)
      : h(".vi-column-options", this.options);
    const heading = choice
      ? h(
          ".vi-card-heading",
          this.menus.element,
          removeButton("this column", () => board.choose(this, null)),
        )
      : h(".vi-card-heading", this.title);
    if (choice) this.show(choice);
    this.element = h(".vi-card.vi-column", heading, options, this.figures, this.pictures.element, this.findings);
  }

  /** @param {RecipeChoice} choice */
  show(choice) {
    this.choice = choice;
    this.menus.show(choice);
    const fields = optionFields(choice.recipe, choice.options, (options) => {
      this.choice = { ...choice, options };
      this.board.choose(this, this.choice);
    });
    fill(this.fields, fields);
  }

  /**
   * @param {Compared["columns"][number]} row
   * @param {RecipeChoice} choice
   */
  draw(row, { recipe, options }) {
    const entry = recipeNamed(recipe);
    const offer = chosenOffer(entry, options);
    const set = namesSet(recipe, options)
      .map((name) => `${name} = ${options[name]}`)
      .join(", ");
    this.label = [offer?.key ?? recipe, set].filter(Boolean).join(": ");
    fill(this.title, offer?.title, h("span.vi-note", ` ${entry.trainer}`));
    fill(this.options, `${set || "Default options"}${this.choice ? "" : ", as set above"}`);
    this.pictures.element.hidden = this.findings.hidden = typeof row === "string";
    if (typeof row === "string") {
      fill(this.figures, h(".vi-rejected", row));
      return;
    }
    fill(this.figures, summaryLine(row));
    this.pictures.draw(row, row.encoding && new Sequence(row.encoding, []));
    fill(this.findings, rowFindings(row, {}));
  }
}
