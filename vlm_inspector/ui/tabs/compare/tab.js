// The Compare tab. Its first column follows the recipe and options in the header.

const { h, fill, app } = vi;
const CURVE_DELAY = 250; // ms without a change before the plot is drawn

let against = 1;
let drawnDraft;
let asked;
let columns = [];

const alert = h(".vi-alert", { role: "alert" });
const board = h(".vi-columns", { "data-testid": "columns" });
const diff = h(".vi-diff-body", { tabindex: 0, role: "group", "aria-label": "Token diff" });
const againstMenu = h("select.vi-input", { "aria-label": "The other side", onchange: () => change(() => (against = againstMenu.selectedIndex + 1)) });
const plot = h("img.vi-curves", { alt: "Visual tokens against image size and video length, with this sample marked", "data-testid": "curves", hidden: "" });
const addMenu = h(
  "select.vi-input",
  { "aria-label": "Add a recipe", "data-testid": "add-recipe", onchange: () => add({ recipe: addMenu.value, options: {} }) },
  h("option", { value: "" }, "Add a recipe…"),
  app.recipes.map(({ name, model, trainer }) => h("option", { value: name }, `${model} · ${trainer}`)),
);
const twin = h("button.vi-button", { type: "button", onclick: () => add({ recipe: app.state.recipe, options: app.state.options }, true) }, "Same recipe, other options");
const card = (title, tools, body) => h(".vi-card", h(".vi-card-heading", h("h2", title), tools), body);
const main = h(
  ".vi-main",
  h(".vi-compare-tools", h("span.vi-note", "The sample from Inspect, side by side."), h("span.vi-push", addMenu), twin),
  alert,
  board,
  card("Token diff", h("label.vi-push.vi-note", "First column against ", againstMenu), diff),
  card("What other sizes would cost", null, plot),
);
fill(root, main);

class Column {
  /** `choice` is null for the first column. */
  constructor(choice, open) {
    this.choice = choice;
    this.title = h("h2");
    this.figures = h(".vi-summary", { "data-testid": "column-summary" });
    this.findings = h(".vi-findings-card");
    this.pictures = new vi.PicturePane(vi.pictureLoader(api, () => drawnDraft));
    const remove = h("button.vi-icon", { type: "button", "aria-label": "Remove this column", onclick: () => this.remove() }, "✕");
    const fields = choice && vi.optionFields(choice.recipe, choice.options, (options) => change(() => (choice.options = options)));
    this.options = h(choice ? "summary" : "span");
    const options = choice ? h("details.vi-column-options", { open: open && "" }, this.options, h(".vi-options", fields)) : h(".vi-column-options", this.options);
    this.element = h(".vi-card.vi-column", h(".vi-card-heading", this.title, choice && remove), options, this.figures, this.pictures.element, this.findings);
  }

  remove() {
    columns = columns.filter((column) => column !== this);
    this.element.remove();
    change(() => (against = 1));
  }

  draw(row, { recipe, options }) {
    const { model, trainer } = app.recipes.find(({ name }) => name === recipe);
    const set = Object.entries(options).map(([name, value]) => `${name} = ${value}`).join(", ");
    this.label = [recipe, set].filter(Boolean).join(": ");
    fill(this.title, model, h("span.vi-note", ` ${trainer}`));
    fill(this.options, `${set || "Default options"}${this.choice ? "" : ", as set above"}`);
    this.pictures.element.hidden = this.findings.hidden = Boolean(row.error);
    if (row.error) return fill(this.figures, h(".vi-rejected", row.error));
    fill(this.figures, vi.summaryLine(row));
    this.pictures.draw(row, row.encoding && new vi.Sequence(row.encoding, []));
    fill(this.findings, vi.rowFindings(row, {}));
  }
}

function add(choice, open = false) {
  addMenu.value = "";
  columns.push(new Column(choice, open));
  board.append(columns.at(-1).element);
  change(() => (against = columns.length - 1));
}

async function drawCurves(request) {
  if (request !== asked) return;
  const source = await api.curves(request).catch(() => null);
  if (request !== asked) return;
  plot.hidden = !source;
  if (source) plot.src = source;
}

const redraw = vi.latestOnly(async (request, shown) => {
  main.setAttribute("aria-busy", "true");
  try {
    const reply = await api.compare(request);
    drawnDraft = request.draft;
    shown.forEach((column, at) => column.draw(reply.columns[at], request.columns[at]));
    fill(againstMenu, shown.slice(1).map(({ label }, at) => h("option", { selected: at + 1 === request.against && "" }, label)));
    fill(diff, reply.diff.error ? h("p.vi-empty", reply.diff.error) : vi.diffView(reply.diff));
    fill(alert);
    setTimeout(drawCurves, CURVE_DELAY, request);
  } catch (error) {
    fill(alert, error.message);
  }
  main.setAttribute("aria-busy", String(request !== asked));
});

function change(apply = () => {}) {
  apply();
  addMenu.disabled = twin.disabled = columns.length >= data.most;
  if (!root.checkVisibility()) return;
  const { recipe, options, draft } = app.state;
  const choices = columns.map(({ choice }) => ({ ...(choice ?? { recipe, options }) }));
  asked = { draft, columns: choices, against, dark: document.body.classList.contains("dark"), narrow: root.clientWidth < 700 };
  redraw(asked, [...columns]);
}

const rivals = data.rivals.filter((recipe) => recipe !== app.state.recipe).slice(0, 2);
columns = [null, ...rivals.map((recipe) => ({ recipe, options: {} }))].map((choice) => new Column(choice));
fill(board, columns.map(({ element }) => element));
// Edits made in another tab are caught up with when this one shows.
new IntersectionObserver(([entry]) => entry.isIntersecting && change()).observe(root);
app.subscribe(() => change());
