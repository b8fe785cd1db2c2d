// The Dataset tab: starts an audit, follows it, and shows its report.

const STAGES = { waiting: "Waiting for other audits to end…", opening: "Opening the dataset…", running: "Starting…" };
const STORED = "vlm-inspector-audit";
const QUICK_SECONDS = 5;
const DOWNLOADS = { html: "Report", json: "JSON", findings: "Findings", clean: "Clean rows" };
const HINTS = {
  html: "The report as one HTML file",
  json: "The report as JSON",
  findings: "Every finding, as JSONL",
  clean: "A zip of the rows without errors, the other rows, and their reasons",
};

let job = ""; // the last one started; `table.job` has the report on show
let lastStart = Promise.resolve();
let adopted = data.adopted; // what a config last set
let ran; // the recipe and options of the report on show
let quick = false; // whether that audit is cheap to repeat
let newest = 0; // counts audits, so that an older one knows to stop

const alert = h(".vi-alert", { role: "alert", "data-testid": "dataset-error" });
const complain = (message) => fill(alert, message);
const form = new SourceForm({
  audit,
  uploading: (done, all) => showProgress(all > 1 ? `Uploading ${number(done + 1)} of ${number(all)}…` : "Uploading…", all > 1 ? done / all : null),
  failed: (message) => (settle(), complain(message)),
});
const table = new RowTable(complain);
const search = new ErrorSearch(table, list);

const bar = h("progress", { "aria-label": "Progress" });
const [headline, pace] = [h("b"), h("span.vi-note")];
const cancelButton = button("Cancel", cancel);
const progress = h(".vi-card.vi-progress", { hidden: "", "data-testid": "progress" }, h("p", headline, pace), cancelButton, bar);
const notes = h(".vi-config-notes", { "data-testid": "config-notes" });
const stale = h(".vi-card.vi-stale", { hidden: "", role: "status" }, "The recipe or its options have changed since this audit.", button("Audit again", () => form.audit()));
const report = h(".vi.vi-report", { "data-testid": "report" });
const views = new Map([report, table.element].map((view) => [view, button("", () => showView(view))]));
const downloads = Object.entries(DOWNLOADS).map(([kind, label]) => button(label, ({ target }) => download(kind, target), { title: HINTS[kind] }));
const toolbar = h(".vi-audit-tools", h(".vi-segments", [...views.values()]), h(".vi-downloads.vi-push", { role: "group", "aria-label": "Download" }, h("span.vi-note", "Download"), downloads));
const results = h(".vi-main.vi-audit-results", { hidden: "" }, stale, toolbar, report, table.element);
const welcome = h(
  ".vi-card.vi-audit-welcome",
  h("h2", "Check every row before the run"),
  h("p", "See which rows the trainer would cut, reject or learn nothing from, and which settings would save them."),
  h("p", h("button.vi-button.vi-primary", { type: "button", onclick: form.choose }, "Choose files"), button("Try an example with faults", () => form.showExample())),
  h("p.vi-note", "JSON, JSONL, CSV, Parquet, Arrow, tar or zip. A LLaMA-Factory or ms-swift config also sets the recipe and its options."),
);
search.element.hidden = true;
fill(root, h(".vi-inspect.vi-audit", h(".vi-side", form.element, notes, search.element), h(".vi-main", alert, progress, welcome, results)));
showView(report);

function showView(chosen) {
  for (const [view, tab] of views) {
    view.hidden = view !== chosen;
    tab.ariaPressed = String(view === chosen);
  }
}

function list(filter) {
  showView(table.element);
  if (!document.activeElement.checkVisibility()) table.filter.focus();
  return table.show({ ...NO_FILTER, ...filter });
}

function showProgress(words, share = null, details = "") {
  fill(headline, words);
  fill(pace, details);
  if (share == null) bar.removeAttribute("value");
  else bar.value = share;
  fill(alert);
  progress.hidden = false;
  welcome.hidden = results.inert = search.element.inert = true;
}

function settle() {
  if (progress.contains(document.activeElement)) form.submit.focus();
  progress.hidden = true;
  results.inert = search.element.inert = false;
  results.hidden = search.element.hidden = !ran;
  welcome.hidden = Boolean(ran);
  fill(form.submit, ran ? "Audit again" : "Audit");
}

function timeLeft(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s left`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min left` : `${(seconds / 3600).toFixed(1)} h left`;
}

function drawStatus({ stage, progress }) {
  if (!progress?.rows) return showProgress(STAGES[stage]);
  const { rows, done, rate, seconds_left } = progress;
  showProgress(counted(rows, "row"), done, `${Math.floor(done * 100)}% · ${number(Math.round(rate))} rows a second · ${timeLeft(seconds_left)}`);
}

/** A config's recipe and options go to the header, where every tab reads them. */
function adopt(status) {
  if (!status.adopted) return;
  const taken = h("p", "The config sets ", h("code.vi-code", status.adopted.recipe), ` and ${counted(Object.keys(status.adopted.options).length, "option")}.`);
  fill(notes, taken, status.notes.map((note) => h("p", note)));
  if (vi.toJson(status.adopted) !== vi.toJson(adopted)) app.update((adopted = status.adopted));
}

function audit(fresh) {
  if (fresh) adopted = null;
  const { recipe, options } = app.state;
  try {
    const request = { source: form.read(), choice: { recipe, options }, adopted, deep: form.deep.checked };
    follow(start(request), request.source);
  } catch (error) {
    complain(error.message);
  }
}

async function follow(starting, source) {
  const mine = ++newest;
  quick = false;
  let [status, failure] = [{ stage: "opening" }, null];
  drawStatus(status);
  fill(notes);
  try {
    const started = await starting;
    while (status.stage in STAGES) {
      status = await api.status(started);
      if (mine !== newest) return;
      adopt(status);
      if (status.stage in STAGES) drawStatus(status);
    }
    if (status.report) drawReport(started, status, source);
    failure = status.error;
  } catch (error) {
    failure = error.message;
  }
  if (mine !== newest) return;
  settle();
  complain(failure);
}

/** One after another, so that each ends the last on the server. */
function start(request) {
  const next = async () => {
    job = await api.start({ ...request, follows: job });
    stored((storage) => storage.setItem(STORED, vi.toJson({ ...request, job })));
    return job;
  };
  return (lastStart = lastStart.then(next, next));
}

/** A browser may deny storage to a page in a frame. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** A reload finds the audit where it was. */
async function resume() {
  const last = JSON.parse(stored((storage) => storage.getItem(STORED)));
  const kept = last && (await api.status(last.job).catch(() => null));
  if (newest) return;
  if (!kept) return data.opening && form.audit();
  form.write(last.source, last.deep);
  job = last.job;
  follow((lastStart = Promise.resolve(job)), last.source);
}

async function cancel() {
  form.stopUploading();
  await lastStart.then(api.cancel).catch(() => {});
  if (headline.textContent.startsWith("Uploading")) settle();
}

function drawReport(audited, status, source) {
  if (table.job) api.forget(table.job).catch(() => {});
  ran = status.choice;
  form.audited = new Set(source.uploads);
  quick = !status.report.partial && status.report.seconds < QUICK_SECONDS;
  const again = (options, deep) => {
    app.update({ recipe: ran.recipe, options: { ...ran.options, ...options } });
    form.write(source, deep);
    form.audit();
    cancelButton.focus();
  };
  const mediaFixes = { ...(source.uploads?.length && { "Add files": form.choose }), "Name the media folder": () => form.askForMediaRoot() };
  vi.drawAudit(report, status.report, {
    row: (code, at) => table.open({ job: audited, query: { ...NO_FILTER, code }, at }, code),
    code: (code) => list({ code }),
    remedy: (options) => again(options, status.report.deep),
    deep: () => again({}, true),
    fixes: source.path === data.example ? {} : { "media-missing": mediaFixes },
  });
  fill(views.get(report), "Report");
  fill(views.get(table.element), counted(status.report.rows, "row"));
  downloads.at(-1).disabled = status.report.partial;
  table.reset(audited, status.report);
  if (search.text.value) search.search();
  markStale();
}

function markStale() {
  const spelled = ({ recipe, options }) => vi.toJson([recipe, Object.entries(options).map(String).sort()]);
  stale.hidden = !ran || spelled(ran) === spelled(app.state);
}

/** Options are often changed several at a time, so only a new recipe starts an audit by itself. */
function followRecipe({ recipe }) {
  if (quick && recipe !== ran.recipe && root.checkVisibility()) form.audit();
}

async function download(kind, control) {
  control.ariaBusy = "true";
  try {
    const path = await api.file({ job: table.job, kind });
    const { root: address, api_prefix } = window.gradio_config;
    h("a", { href: `${address}${api_prefix}/file=${encodeURIComponent(path)}`, download: path.split(/[\\/]/).at(-1) }).click();
  } catch (error) {
    complain(error.message);
  }
  control.ariaBusy = null;
}

vi.onFiles(root, (files) => withFolders(files, window.event.dataTransfer).then((found) => form.add(found), (error) => complain(error.message)));
app.subscribe(markStale);
app.subscribe(followRecipe);
resume();
