// The bar above the tabs: the trainer, the model and the options.

import { fill, h } from "../../render/static/dom.js";
import { app, start, unusedFromLink } from "./app.js";
import { button } from "./controls.js";
import { linkTo } from "./links.js";
import { RecipeMenus } from "./menus.js";
import { namesSet, optionFields } from "./options.js";

/** @import { Current } from "./payloads.js" */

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
const notice = h(".vi-note.vi-link-notice", { role: "status", "data-testid": "link-notice" });

/** @param {{root: HTMLElement}} view */
export function mountHeader({ root }) {
  const title = h("h1", h("span.vi-logo", h("i"), h("i"), h("i"), h("i")), "VLM Inspector");
  const link = button("Link", copyLink, { title: "Copy a link to this recipe, its options and this example" });
  fill(root, h(".vi-header", title, chips, menus.element, toggle, link), notice, panel);
  /** @type {Current | undefined} */
  let drawn;
  app.subscribe((state, source) => {
    fill(notice);
    if (state.recipe === drawn?.recipe && state.options === drawn.options) return;
    drawn = state;
    draw(state, source);
  });
  if (unusedFromLink.length) fill(notice, `Not taken from the link: ${unusedFromLink.join(", ")}`);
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
  return button([h("span", `${name} = ${value}`), " ✕"], () => app.update({ options }), {
    title: "Back to the default",
  });
}

async function copyLink() {
  const { query, missing } = linkTo(start, app.state);
  const url = `${location.origin}${location.pathname}?${query}`;
  // The clipboard is closed to a page that came by plain HTTP from another machine.
  const copied = await navigator.clipboard?.writeText(url).then(
    () => "Copied ",
    () => null,
  );
  fill(notice, copied, h("a", { href: url }, url), missing.length > 0 && ` It leaves out ${missing.join(" and ")}.`);
}
