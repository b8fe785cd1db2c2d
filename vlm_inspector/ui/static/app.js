// This page: what the server told it at the start, and its one store.

import { h } from "../../render/static/dom.js";
import { followTabs } from "./gradio.js";
import { Lasting } from "./lasting.js";
import { QUERY_KEYS, readLink } from "./links.js";
import { Slot, Store } from "./state.js";

/** @import { PageStart } from "./payloads.js" */
/** @import { Changes } from "./state.js" */

/** @type {PageStart} */
export const start = JSON.parse(document.getElementById("vi-start")?.textContent ?? "");

export const app = new Store({ ...start.state, tab: start.tab, slots: {} });
const lasting = new Lasting(app);
// The app may have been started again without a recipe of the user's own.
if (!start.recipes.some(({ name }) => name === app.state.recipe)) app.set({ ...start.state, draft: app.state.draft });
export const unusedFromLink = takeQuery();

const showTab = followTabs((tab) => app.set({ tab }));
app.subscribe(({ tab }) => showTab(tab));

/** Inspect shows this above its sample. The Dataset tab fills it with next and previous. */
export const banner = h(".vi-banner");

/** @param {string} name */
export function recipeNamed(name) {
  const recipe = start.recipes.find((each) => each.name === name);
  if (!recipe) throw new Error(`There is no recipe ${name}.`);
  return recipe;
}

/**
 * @template Value
 * @param {string} name
 * @param {Value} initial
 */
export function slot(name, initial) {
  return new Slot(app, name, initial);
}

/**
 * A step that Back reverses too.
 * @param {string} label
 * @param {Changes} changes
 */
export function visit(label, changes) {
  lasting.visit(label, changes);
}

/**
 * Shows a sample in Inspect, as a step that Back and Undo reverse.
 * @param {Changes} changes `found` are findings that the row cannot show alone. They go with the first change.
 * @param {string} label
 */
export function openInInspect(changes = {}, label = "opening the sample") {
  if (Object.keys(changes).length) visit(label, { ...changes, tab: "inspect" });
  else app.set({ tab: "inspect" });
}

/** A link is taken once and then leaves the address, or a reload would put it over later work. */
function takeQuery() {
  const address = new URL(location.href);
  if (!QUERY_KEYS.some((key) => address.searchParams.has(key))) return [];
  const { state, unused } = readLink(start, address.search);
  for (const key of QUERY_KEYS) address.searchParams.delete(key);
  history.replaceState(history.state, "", address);
  app.step("opening the link", state);
  return unused;
}
