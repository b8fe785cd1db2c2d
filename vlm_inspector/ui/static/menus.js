// The two menus that choose a recipe: a trainer, and one of its models.

import { fill, h } from "../../render/static/dom.js";
import { recipeNamed, start } from "./app.js";
import { choiceOf, chosenOffer, offersByTrainer } from "./choices.js";

/** @import { Offer } from "./choices.js" */
/** @import { RecipeChoice } from "./payloads.js" */
/** @import { Options } from "./state.js" */

const OFFERS = offersByTrainer(start.recipes);

export class RecipeMenus {
  trainer = h(
    "select.vi-input",
    { "data-testid": "trainer-menu" },
    [...OFFERS.keys()].map((name) => h("option", name)),
  );
  model = h("select.vi-input", { "data-testid": "model-menu" });
  element = h(".vi-recipe", h("label", h("span", "Trainer"), this.trainer), h("label", h("span", "Model"), this.model));

  /**
   * @param {(recipe: string) => Options} optionsOf those that a recipe starts from
   * @param {(choice: RecipeChoice) => void} onChoose
   */
  constructor(optionsOf, onChoose) {
    /** @param {Offer} offer */
    const choose = (offer) => onChoose(choiceOf(offer, optionsOf(offer.recipe.name)));
    this.model.addEventListener("change", () => choose(this.offers[this.model.selectedIndex]));
    this.trainer.addEventListener("change", () => {
      const same = this.offers.find(({ title }) => title === this.model.selectedOptions[0]?.text);
      const [first] = this.offers;
      choose(same ?? chosenOffer(first.recipe, optionsOf(first.recipe.name)) ?? first);
    });
  }

  get offers() {
    return OFFERS.get(this.trainer.value) ?? [];
  }

  /** @param {RecipeChoice} choice */
  show({ recipe, options }) {
    const entry = recipeNamed(recipe);
    this.trainer.value = entry.trainer;
    fill(this.model, this.offers.map(item));
    this.model.value = chosenOffer(entry, options)?.key ?? "";
  }
}

/**
 * One menu of every trainer's models, which goes back to its prompt after each choice.
 * @param {string} prompt
 * @param {(choice: RecipeChoice) => void} onChoose
 */
export function offersMenu(prompt, onChoose) {
  const groups = [...OFFERS].map(([label, offers]) => h("optgroup", { label }, offers.map(item)));
  const menu = h("select.vi-input", { "aria-label": prompt }, h("option", { value: "" }, `${prompt}…`), groups);
  menu.addEventListener("change", () => {
    const offer = [...OFFERS.values()].flat().find(({ key }) => key === menu.value);
    menu.value = "";
    if (offer) onChoose(choiceOf(offer, {}));
  });
  return menu;
}

/** @param {Offer} offer */
function item({ key, title }) {
  return h("option", { value: key }, title);
}
