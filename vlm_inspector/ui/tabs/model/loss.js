// The model's own tokens for the sample, their loss, and how the prompt at inference differs from them.

const MOST_LINES = 300; // of the table; the mask shows every token

class Loss {
  constructor(onFailure) {
    this.onFailure = onFailure;
    this.source = h(".vi-source", { "data-testid": "source" });
    this.blank = h("input", { type: "checkbox", role: "switch", checked: true });
    this.blankSwitch = h("label.vi-switch.vi-push", this.blank, "With a blank picture too");
    this.action = button("", () => (this.job ? this.reset() : this.run()), ".vi-primary");
    this.figures = h(".vi-summary", { role: "status", "data-testid": "loss" });
    this.shades = [false, true].map((picture) => button(picture ? "Rise with a blank picture" : "Loss", () => this.shade(picture)));
    this.shading = h(".vi-segments", { role: "group", "aria-label": "Colour the tokens by" }, this.shades);
    const stage = h(".vi-scored");
    this.viewer = new vi.Viewer(stage, { loadPictures: vi.pictureLoader(api, () => this.request.current.draft) });
    for (const type of ["click", "keydown"]) stage.addEventListener(type, () => this.choose(this.viewer.pinned?.target?.start));
    this.table = h(".vi-loss-table", { "data-testid": "losses" });
    this.tiles = new Tiles(this.viewer.pictures.cache, onFailure);
    this.tableTitle = h("span");
    this.results = h(".vi-results", card("", this.tableTitle, null, this.table), this.tiles.element);
    this.serving = h(".vi-padded", { "data-testid": "serving" });
    this.element = h(
      ".vi-main.vi-loss",
      card("", "Loss", h(".vi-loss-tools", this.blankSwitch, this.action), h(".vi-padded", h(".vi-means", this.figures, this.shading), this.source)),
      stage,
      this.results,
      card("", "Train against serve", null, this.serving),
    );
  }

  /** A score stays for as long as the tokens and pictures are the ones that it was made on. */
  follow(request, { row, options, inspectable, serving }) {
    this.request = request;
    fill(this.source, sourceLine(row.recipe, options, request.current, inspectable));
    const subject = JSON.stringify([request.model, options, row]);
    if (subject === this.subject) return;
    Object.assign(this, { subject, row });
    this.blankSwitch.hidden = !row.encoding?.visualCount;
    this.action.disabled = Boolean(row.rejection) || !row.encoding.trainedCount;
    fill(this.serving, servingView(serving, row));
    this.reset();
  }

  reset(error) {
    this.job?.stop();
    this.job = this.score = null;
    this.tiles.choose(this.request, this.row, null);
    this.results.hidden = this.shading.hidden = true;
    this.viewer.draw(this.row);
    const hint = this.action.disabled ? "No token of this sample is trained, so it has no loss." : "Score the sample to see the model's loss on each trained token.";
    fill(this.figures, error ? h(".vi-alert", error) : hint);
    fill(this.action, "Score the sample");
  }

  async run() {
    this.reset();
    const show = (state) => (state.row ? this.draw(state) : fill(this.figures, working(waiting(state.ahead, "Scoring…"))));
    const job = (this.job = new Job(api.score, { ...this.request, blank: this.blank.checked }, (state) => job === this.job && show(state)));
    fill(this.action, "Stop");
    show({});
    const error = await job.ended;
    if (job !== this.job) return;
    this.job = null;
    fill(this.action, "Score again");
    if (error || !this.score) this.reset(error ?? "The page was out of touch for too long, so scoring stopped.");
    if (error) this.onFailure();
  }

  draw(score) {
    this.score = score;
    const blank = score.blank_loss != null;
    const stat = (value, words) => [h("span.vi-stat", h("b", value), ` ${words}`), " "];
    fill(this.figures, stat(fixed(score.loss), `mean over ${counted(score.tokens.length, "trained token")}`), blank && stat(fixed(score.blank_loss), "with a blank picture"));
    fill(this.tableTitle, blank ? "Does the answer need the picture?" : "Trained tokens");
    fill(this.table, lossTable(score, (position) => this.point(position)));
    this.results.hidden = false;
    this.shading.hidden = !blank;
    this.tiles.element.hidden = !score.row.encoding.visualCount;
    this.shade(false);
    const need = (token) => (blank ? token.blank_loss - token.loss : token.loss);
    this.point(score.tokens.reduce((best, each) => (need(each) > need(best) ? each : best)).position);
  }

  shade(picture) {
    const { row, pictureOverlay } = this.score;
    this.shades.forEach((each, at) => each.setAttribute("aria-pressed", Boolean(at) === picture));
    this.viewer.draw({ ...row, overlay: picture ? { ...pictureOverlay, alternatives: row.overlay.alternatives } : row.overlay });
    if (this.tiles.token) this.point(this.tiles.token.position);
  }

  /** Chooses a token, and pins it in the mask. */
  point(position) {
    const element = this.viewer.revealToken(position);
    if (element) this.viewer.pin(this.viewer.selection(element));
    this.choose(position);
  }

  choose(position) {
    const token = this.score?.tokens.find((each) => each.position === position);
    if (!token) return;
    this.tiles.choose(this.request, this.score.row, token);
    const choices = [...this.table.querySelectorAll("button")];
    const chosen = choices.find((choice) => choice.position === position);
    for (const choice of choices) {
      choice.setAttribute("aria-pressed", choice === chosen);
      choice.tabIndex = choice === (chosen ?? choices[0]) ? 0 : -1;
    }
  }
}

function sourceLine({ name, trainer }, options, current, inspectable) {
  const set = Object.entries(options).map(([option, value]) => h("code.vi-quote", `${option} = ${value}`));
  const open = h("button.vi-open", { type: "button", onclick: () => app.open({ draft: current.draft, recipe: name, options }) }, "Open these in Inspect");
  return [
    h("span", "Tokens of the recipe ", h("b", name), ` (${trainer}), with${set.length ? "" : " its default options."}`),
    set,
    h("span", current.recipe === name ? "The options above apply. " : `The recipe above, ${current.recipe}, is not this model's. `, inspectable && open),
  ];
}

function lossTable({ tokens, blank_loss, row }, onChoose) {
  const blank = blank_loss != null;
  const shown = tokens.length > MOST_LINES ? tokens.toSorted((a, b) => b.loss - a.loss).slice(0, MOST_LINES) : tokens;
  const cell = (value, text) => h("td.vi-figures.vi-loss-bar", { style: `--vi-share:${Math.min(1, Math.max(0, value) / row.overlay.ceiling) * 100}%` }, text);
  const lines = shown.map(({ position, id, loss, blank_loss: blanked, alternatives: [likeliest] }) =>
    h(
      "tr",
      { onclick: () => onChoose(position) },
      h("th", { scope: "row" }, Object.assign(h("button", { type: "button" }, quoted(row.encoding.pieces[id])), { position })),
      cell(loss, fixed(loss, 2)),
      blank && [h("td.vi-figures", fixed(blanked, 2)), cell(blanked - loss, signed(blanked - loss))],
      h("td", likeliest.id !== id && quoted(row.encoding.pieces[likeliest.id])),
    ),
  );
  const onkeydown = (event) => {
    const next = { ArrowUp: "previousSibling", ArrowDown: "nextSibling" }[event.key];
    if (!next) return;
    event.preventDefault();
    event.target.closest("tr")[next]?.querySelector("button").focus();
  };
  const column = (name, classes = ".vi-figures") => h(`th${classes}`, { scope: "col" }, name);
  const head = h("tr", column("Token", ""), column("Loss"), blank && [column("Blank"), column("Rise")], column("Prefers", ""));
  const cut = shown !== tokens && h("caption.vi-note", `The ${MOST_LINES} highest losses of ${number(tokens.length)}.`);
  return h("table.vi-table", cut, h("thead", head), h("tbody", { onkeydown }, lines));
}

function servingView({ difference, error }, { roles }) {
  if (error) return h("p.vi-note", error);
  if (!roles.includes("assistant")) return h("p.vi-note", "The sample has no answer, so there is nothing to compare.");
  if (!difference) return h("p", h("b", "The same."), " At inference, each answer's prompt is just what the trainer puts before that answer.");
  const { turn, position, before, training, serving } = difference;
  const line = (name, rest) => [h("dt.vi-note", name), h("dd", h("span.vi-note", vi.spelled(before)), h("mark", rest ? vi.spelled(rest) : h("i", "cut off")))];
  return [
    h("p", h("b.vi-bad", "They differ."), ` The prompt for turn ${turn + 1} first departs from the training tokens at index ${number(position)}.`),
    h("dl.vi-departure", line("Training", training), line("Inference", serving)),
  ];
}
