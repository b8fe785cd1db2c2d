// A trainer and a model choose a recipe, and the option `model` where the recipe holds several.

/** @import { RecipeChoice, RecipeEntry } from "./payloads.js" */
/** @import { Options } from "./state.js" */

/** @typedef {{key: string, title: string, recipe: RecipeEntry, family: string | null}} Offer */

/**
 * Each trainer's models, with the trainers in alphabetical order.
 * @param {RecipeEntry[]} recipes
 * @returns {Map<string, Offer[]>}
 */
export function offersByTrainer(recipes) {
  const trainers = [...new Set(recipes.map(({ trainer }) => trainer))].sort((a, b) => a.localeCompare(b));
  return new Map(trainers.map((name) => [name, recipes.filter(({ trainer }) => trainer === name).flatMap(offersOf)]));
}

/**
 * @param {RecipeEntry} recipe
 * @returns {Offer[]}
 */
function offersOf(recipe) {
  const families = Object.entries(recipe.families);
  if (!families.length) return [{ key: recipe.name, title: recipe.model, recipe, family: null }];
  return families.map(([family, title]) => ({ key: `${recipe.name}/${family}`, title, recipe, family }));
}

/**
 * The model that these options choose. An unknown one, as a link may name, has none.
 * @param {RecipeEntry} recipe
 * @param {Options} options
 */
export function chosenOffer(recipe, options) {
  return offersOf(recipe).find(({ family }) => family === null || family === (options.model ?? usualFamily(recipe)));
}

/**
 * The options that a recipe had, for another model. Those that describe the earlier checkpoint go.
 * @param {Offer} offer
 * @param {Options} options
 * @returns {RecipeChoice}
 */
export function choiceOf({ recipe, family }, options) {
  if (family === null || family === chosenOffer(recipe, options)?.family) return { recipe: recipe.name, options };
  const kept = Object.entries(options).filter(([name]) => !recipe.checkpoint_options.includes(name));
  if (family !== usualFamily(recipe)) kept.push(["model", family]);
  return { recipe: recipe.name, options: Object.fromEntries(kept) };
}

/**
 * Whether the menu of models stands for this option.
 * @param {RecipeEntry} recipe
 * @param {string} name
 */
export function isInMenu(recipe, name) {
  return name === "model" && Object.keys(recipe.families).length > 0;
}

/** @param {RecipeEntry} recipe */
function usualFamily(recipe) {
  return recipe.options.find(({ name }) => name === "model")?.default;
}
