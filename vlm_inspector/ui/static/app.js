// This page: what the server told it at the start, and its one store.

import { h } from "../../render/static/dom.js";
import { showTab } from "./gradio.js";
import { readLink } from "./links.js";
import { Store } from "./state.js";

/** @import { Current, PageStart } from "./payloads.js" */

/** @type {PageStart} */
export const start = JSON.parse(document.getElementById("vi-start")?.textContent ?? "");

const linked = readLink(start, location.search);
export const app = new Store(linked.state);
export const unusedFromLink = linked.unused;

/** Inspect shows this above its sample. The Dataset tab fills it with next and previous. */
export const banner = h(".vi-banner");

/** @param {string} name */
export function recipeNamed(name) {
  const recipe = start.recipes.find((each) => each.name === name);
  if (!recipe) throw new Error(`There is no recipe ${name}.`);
  return recipe;
}

/** @param {Partial<Current>} changes */
export function openInInspect(changes = {}) {
  app.update(changes);
  showTab("inspect");
}
