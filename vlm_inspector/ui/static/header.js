// The recipe and its options.

const { h, fill, app } = vi;

const recipeMenu = h(
  "select.vi-input",
  { "data-testid": "recipe", onchange: () => app.chooseRecipe(recipeMenu.value) },
  app.recipes.map(({ name, model, trainer }) => h("option", { value: name }, `${model} · ${trainer}`)),
);
const toggle = h("button.vi-button", { type: "button", "aria-expanded": "false", onclick: () => showOptions(panel.hidden) });
const panel = h(".vi-card.vi-options", { hidden: "", "data-testid": "options", role: "group", "aria-label": "Options" });
const changed = h(".vi-changed");
const logo = h("span.vi-logo", h("i"), h("i"), h("i"), h("i"));
const link = h("button.vi-button", { type: "button", title: "Copy a link to this recipe, its options and this example", onclick: copyLink }, "Link");
const notice = h(".vi-note", { role: "status", "data-testid": "link-notice", style: "overflow-wrap: anywhere; text-align: end" });
fill(root, h(".vi-header", h("h1", logo, "VLM Inspector"), changed, h("label.vi-recipe", h("span", "Recipe"), recipeMenu), toggle, link), notice, panel);

async function copyLink() {
  const { url, missing } = vi.linkTo(app.state);
  // The clipboard is closed to a page that came by plain HTTP from another machine.
  const copied = await navigator.clipboard?.writeText(url).then(() => true, () => false);
  fill(notice, copied && "Copied ", h("a", { href: url }, url), missing.length > 0 && ` It leaves out ${missing.join(" and ")}.`);
}

function showOptions(open) {
  panel.hidden = !open;
  toggle.setAttribute("aria-expanded", String(open));
}
app.showOptions = showOptions;

function unset(name) {
  const { [name]: _, ...options } = app.state.options;
  app.update({ options });
}

let drawn = {};
app.subscribe(({ recipe, options }, source) => {
  fill(notice);
  if (recipe === drawn.recipe && options === drawn.options) return;
  drawn = { recipe, options };
  recipeMenu.value = recipe;
  const names = Object.keys(options);
  fill(toggle, "Options", names.length > 0 && ` (${names.length} set)`);
  const chip = (name) =>
    h("button.vi-button", { type: "button", title: "Back to the default", onclick: () => unset(name) }, h("span", `${name} = ${options[name]}`), " ✕");
  fill(changed, names.map(chip));
  if (source !== panel) fill(panel, vi.optionFields(recipe, options, (options) => app.update({ options }, panel)));
});
if (app.unused.length) fill(notice, `Not taken from the link: ${app.unused.join(", ")}`);
