// The bar above the tabs: the trainer, the model and the options.

import { fill, h } from "../../render/static/dom.js";
import { app } from "./app.js";
import { button } from "./controls.js";
import { RecipeMenus } from "./menus.js";
import { namesSet, optionFields } from "./options.js";
import { Sharing } from "./sharing.js";
import { undoButtons } from "./undo.js";

/** @import { View } from "./calls.js" */
/** @import { Current, HeaderApi } from "./payloads.js" */

const menus = new RecipeMenus(
  (recipe) => app.optionsOf(recipe),
  ({ recipe, options }) => app.chooseRecipe(recipe, options),
);
const panel = h(".vi-card.vi-options", {
  hidden: "",
  "data-testid": "options",
  role: "group",
  "aria-label": "Options",
});
const toggle = button("", () => showOptions(Boolean(panel.hidden)), { "aria-expanded": "false" });
const chips = h(".vi-changed");

/** @param {View<HeaderApi, null>} view */
export function mountHeader({ root, api }) {
  const title = h("h1", h("span.vi-logo", h("i"), h("i"), h("i"), h("i")), "VLM Inspector");
  const sharing = new Sharing(api);
  fill(
    root,
    h(".vi-header", title, chips, menus.element, toggle, undoButtons(), sharing.button),
    sharing.notice,
    panel,
  );
  /** @type {Current | undefined} */
  let drawn;
  app.subscribe((state, source) => {
    if (state.recipe === drawn?.recipe && state.options === drawn.options) return;
    drawn = state;
    draw(state, source);
  });
}

/** @param {boolean} open */
export function showOptions(open) {
  panel.hidden = !open;
  toggle.ariaExpanded = String(open);
}

/**
 * @param {Current} state
 * @param {unknown} source
 */
function draw({ recipe, options }, source) {
  menus.show({ recipe, options });
  const names = namesSet(recipe, options);
  fill(toggle, "Options", names.length > 0 && ` (${names.length} set)`);
  fill(chips, names.map(chip));
  if (source === panel) return;
  const fields = optionFields(recipe, options, (changed) => app.update({ options: changed }, panel));
  fill(panel, fields);
}

/** @param {string} name of an option that is set */
function chip(name) {
  const { [name]: value, ...options } = app.state.options;
  return button([h("span", `${name} = ${value}`), " ✕"], () => app.step(`resetting ${name}`, { options }), {
    title: "Back to the default",
  });
}
