// The Inspect tab. It redraws on every change.

const REMEDY_DELAY = 150; // ms without a change before options are tried
const SLOW = 250; // ms before a progress bar shows
const FORMATS = { json: "JSON", png: "PNG", svg: "SVG", html: "HTML" };

const alert = h(".vi-alert", { role: "alert", "data-testid": "error" });
const stage = h(".vi-stage.vi-first");
const inspect = byDeltas(api.inspect);
let drawnDraft;
const viewer = new vi.Viewer(stage, {
  loadPictures: vi.pictureLoader(api, () => drawnDraft),
  onRemedy: (options) => app.setOptions(options),
});
const exampleSources = new Set(app.examples.flatMap(({ draft }) => draft.files.map(({ source }) => source)));
const editor = new Editor(complain, ({ source }) => exampleSources.has(source));
const main = h(".vi-main", app.banner, alert, stage, downloads());
fill(root, h(".vi-inspect", h(".vi-side", editor.element, examples()), main));

function complain(message) {
  const aboutOption = app.recipes.find(({ name }) => name === app.state.recipe).options.some(({ name }) => message.includes(name));
  const open = () => app.showOptions(true);
  fill(alert, message, aboutOption && h("button.vi-button", { type: "button", onclick: open }, "Show the options"));
}

function examples() {
  const [faults, plain] = [true, false].map((faulty) => app.examples.filter(({ recipe }) => Boolean(recipe) === faulty));
  const button = (example) => h("button.vi-button", { type: "button", onclick: () => app.open(example) }, example.title);
  return h(
    ".vi-card.vi-examples",
    { "data-testid": "examples" },
    h(".vi-card-heading", h("h2", "Examples")),
    h(".vi-chips", plain.map(button)),
    h(".vi-faults", h("span.vi-note", "Faults that real trainers don't report"), faults.map(button)),
  );
}

function downloads() {
  const download = async (format, button) => {
    button.disabled = true;
    await api.download({ current: app.state, format }).then(vi.save, (error) => complain(error.message));
    button.disabled = false;
  };
  const buttons = Object.entries(FORMATS).map(([format, label]) =>
    h("button.vi-button", { type: "button", onclick: ({ target }) => download(format, target) }, label),
  );
  return h(".vi-downloads", { role: "group", "aria-label": "Download" }, h("span.vi-note", "Download"), buttons);
}

async function offerRemedies(state) {
  if (state !== app.state) return;
  const found = await api.remedies(state).catch(() => null);
  if (found && state === app.state) viewer.drawFindings(found);
}

const redraw = vi.latestOnly(async (state) => {
  main.setAttribute("aria-busy", "true");
  const slow = setTimeout(() => main.classList.add("vi-slow"), SLOW);
  try {
    const row = await inspect(state);
    drawnDraft = state.draft;
    viewer.draw(row);
    fill(alert);
    stage.classList.remove("vi-first");
    if (!row.remedied && row.findings.length) setTimeout(offerRemedies, REMEDY_DELAY, state);
  } catch (error) {
    complain(error.message);
    stage.classList.remove("vi-first");
    fill(viewer.summary, drawnDraft && "Below is the last input that worked.");
  }
  clearTimeout(slow);
  main.classList.remove("vi-slow");
  stage.inert = alert.hasChildNodes();
  main.setAttribute("aria-busy", String(state !== app.state));
});
app.subscribe((state) => redraw(state));
vi.onFiles(root, (files) => editor.add(files));
