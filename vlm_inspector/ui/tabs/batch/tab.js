// The Batch tab. It redraws on every change, while it is on show.

let picked = 0;
let drawn; // the request whose row is in the viewer
let asked; // the last request for a batch, as JSON

const alert = h(".vi-alert", { role: "alert", "data-testid": "batch-error" });
const complain = (message) => fill(alert, message);
const inputs = new BatchInputs(() => refresh(), complain);
const [batchPart, rowPart, rowTitle] = [h("div"), h("div", { "data-testid": "batch-row" }), h("h2")];
const diffPart = h(".vi-card.vi-batch-diff", { "data-testid": "batch-diff" });
const view = new vi.BatchView(batchPart, { onRow: (row) => showRow((picked = row)) });
const viewer = new vi.Viewer(rowPart, {
  loadPictures: async (...wanted) => (drawn.dump ? [] : vi.pictureLoader(api, () => drawn.current.draft)(...wanted)),
  onRemedy: (options) => app.setOptions(options),
});
const button = (label, onclick) => h("button.vi-button", { type: "button", onclick }, label);
const inInspect = button("Open in Inspect", () => app.open({ draft: drawn.current.draft }));
const save = button("Save as HTML", () => api.report(inputs.request(0)).then(vi.save, (error) => complain(error.message)));
const stage = h(".vi-batch-stage", { hidden: "" }, batchPart, h(".vi-batch-row-heading", rowTitle, inInspect, save), diffPart, rowPart);
const main = h(".vi-main", alert, stage);
fill(root, h(".vi-inspect", h(".vi-side", inputs.cards, setups()), main));

function setups() {
  const choose = (recipe, options) => () => {
    inputs.closeDump();
    app.update({ recipe, options });
  };
  const buttons = data.setups.map(([title, recipe, options]) => button(title, choose(recipe, options)));
  return h(".vi-card.vi-batch-setups", h(".vi-card-heading", h("h2", "Examples")), h(".vi-faults", buttons));
}

const showRow = vi.latestOnly(async (row) => {
  const request = inputs.request(row);
  try {
    const { row: payload, against } = await api.row(request);
    drawn = request;
    fill(rowTitle, `Row ${row}`);
    inInspect.hidden = Boolean(request.dump);
    rowPart.classList.toggle("vi-tokens-only", inInspect.hidden);
    viewer.draw(payload);
    const heading = h(".vi-card-heading", h("h2", `Diff with ${request.current.recipe}`), h("span.vi-note", "of the same row among your rows"));
    fill(diffPart, against && [heading, against.notes.map((note) => h("p.vi-note", note)), against.diff && h(".vi-batch-scroll", { tabindex: 0 }, vi.diffView(against.diff))]);
  } catch (error) {
    complain(error.message);
  }
});

const redraw = vi.latestOnly(async (request) => {
  main.setAttribute("aria-busy", "true");
  try {
    const batch = await api.batch(request);
    if (picked >= batch.rows.length) picked = 0;
    stage.hidden = false;
    await view.draw(batch, picked);
    fill(alert);
    await showRow(picked);
  } catch (error) {
    complain(error.message);
  }
  // What is left on show belongs to an earlier input.
  stage.inert = alert.hasChildNodes();
  main.setAttribute("aria-busy", "false");
});

function refresh() {
  const request = inputs.request(0);
  if (!root.checkVisibility() || asked === vi.toJson(request)) return;
  asked = vi.toJson(request);
  redraw(request);
}
app.subscribe(refresh);
new ResizeObserver(refresh).observe(root); // a hidden tab has no size
vi.onFiles(root, (files) => inputs.add([...files]));
