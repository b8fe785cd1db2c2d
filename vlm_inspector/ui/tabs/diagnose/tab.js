// Paste an error: the likely faults, and what to check.

const { h, fill, app } = vi;
const answer = h(".vi-diagnosis", { "data-testid": "diagnosis", "aria-live": "polite" });
const message = h("textarea.vi-input.vi-row-text", { value: data.messages[0], "aria-label": "Error message", spellcheck: "false", oninput: () => refresh() });
const card = (title, ...body) => h(".vi-card", h(".vi-card-heading", h("h2", title)), body);
const example = (text) => h("button.vi-button", { type: "button", onclick: () => ((message.value = text), refresh()) }, text);
const examples = card("Examples", h(".vi-faults", data.messages.map(example)));
examples.classList.add("vi-batch-setups");
fill(root, h(".vi-inspect", h(".vi-side", card("Your trainer's message or traceback", h(".vi-editor-body", message)), examples), answer));

function aboutSample(codes, fits) {
  if (!codes) return null;
  const found = codes.length ? ["The sample in Inspect has ", codes.map((code) => [h("code.vi-code", code), " "])] : "The sample in Inspect has none of these faults.";
  const show = h("button.vi-button", { type: "button", onclick: () => app.open({ draft: app.state.draft }) }, "Show it");
  return h("p", found, fits && "and would give the message's numbers.", codes.length > 0 && show);
}

function drawn({ notes, suspects, inSample, fitsSample }) {
  const audit = h("code.vi-quote", `vlm-inspector audit FILE --recipe ${app.state.recipe}`);
  const dataset = h("button.vi-button", { type: "button", onclick: () => app.showTab("dataset") }, "Open the Dataset tab");
  const unknown = h("p.vi-empty", "No known data fault prints this message.");
  return [
    notes.length > 0 && card("What it says", notes.map((note) => h("p", note))),
    card("Likely faults", suspects.length ? suspects.map((suspect) => vi.findingList([suspect])) : unknown),
    card("What to check", aboutSample(inSample, fitsSample), h("p", "To find the rows at fault, audit the whole dataset. ", dataset), h("p", "Or in a terminal: ", audit)),
  ];
}

const redraw = vi.latestOnly(async (request) => {
  if (!request.message.trim()) return fill(answer, h("p.vi-empty", "Paste what your trainer printed."));
  fill(answer, await api.suspects(request).then(drawn, (error) => h(".vi-alert", { role: "alert" }, error.message)));
});

function refresh() {
  if (root.checkVisibility()) redraw({ message: message.value, current: app.state });
}
app.subscribe(refresh);
new IntersectionObserver(refresh).observe(root);
