// An audit's rows: the table, the search by a pasted error, and next and previous in Inspect.

const NO_FILTER = { code: null, outcome: null, error: "" };
const FIGURES = { full_length: "Length", visual: "Visual", trained: "Trained" };
const SHOWN_CODES = 2;

/** Gradio takes a moment to show another tab. */
function shown(element) {
  return new Promise((resolve) => {
    new ResizeObserver((_, observer) => element.checkVisibility() && (observer.disconnect(), resolve())).observe(element);
  });
}

/** The server keeps the rows, and sends a page at a time. */
class RowTable {
  constructor(complain) {
    this.complain = complain;
    this.query = { ...NO_FILTER, sort: null, descending: false };
    this.load = vi.latestOnly((place) => this.fetch(place));
    this.stepper = new Stepper((place) => this.follow(place));
    this.filter = h("select.vi-input", { "aria-label": "Filter the rows", onchange: () => this.show({ ...NO_FILTER, ...this.filters[this.filter.selectedIndex] }) });
    this.sorters = Object.entries({ row: "Row", ...FIGURES }).map(([column, label]) => {
      const sort = column === "row" ? null : column;
      const onclick = () => this.show({ sort, descending: sort === this.query.sort ? !this.query.descending : sort !== null });
      return { sort, cell: h(`th.vi-at-${column}${sort ? ".vi-figures" : ""}`, { scope: "col" }, h("button.vi-sorter", { type: "button", onclick }, label)) };
    });
    const [first, ...figures] = this.sorters.map(({ cell }) => cell);
    const head = h("tr", first, h("th.vi-at-gist", "Starts with"), h("th.vi-at-codes", "Findings"), h("th.vi-at-outcome", "Outcome"), figures);
    this.body = h("tbody", { onkeydown: (event) => this.press(event) });
    this.none = h("p.vi-empty");
    this.range = h("span.vi-note", { role: "status", "data-testid": "row-range" });
    const turns = { First: ["«", -Infinity], Previous: ["‹", -1], Next: ["›", 1], Last: ["»", Infinity] };
    this.turners = Object.entries(turns).map(([name, [glyph, pages]]) => button(glyph, () => this.turn(pages), { "aria-label": `${name} page`, title: `${name} page` }));
    const wanted = textInput({ type: "number", min: 0, required: "", placeholder: "Open row…", "aria-label": "Open a row by its number" });
    const onsubmit = (event) => (event.preventDefault(), this.open({ job: this.job, query: NO_FILTER, at: wanted.valueAsNumber }, "All rows"));
    const tools = h(".vi-card-heading", this.filter, h("form", { onsubmit }, wanted), h(".vi-pager.vi-push", this.range, this.turners));
    this.element = h(".vi-card.vi-rows", { "data-testid": "rows" }, tools, h("table.vi-table", h("thead", head), this.body), this.none);
  }

  /** The filter and the order carry over to the next audit, unless it no longer has that finding. */
  reset(job, report) {
    Object.assign(this, { job, report, at: 0, count: 0 });
    this.severities = new Map(report.faults.map(({ code, severity }) => [code, severity]));
    this.stepper.close();
    fill(this.body);
    this.show(this.query.code && !this.severities.has(this.query.code) ? NO_FILTER : {});
  }

  show(changes, at = 0) {
    this.query = { ...this.query, ...changes };
    this.at = at;
    this.drawControls();
    return this.load({ job: this.job, query: this.query, at });
  }

  turn(pages) {
    const last = Math.max(0, Math.ceil(this.count / data.pageRows) - 1);
    const at = Math.max(0, Math.min(last, this.at / data.pageRows + pages)) * data.pageRows;
    return at !== this.at && this.show({}, at);
  }

  drawControls() {
    const { report, query } = this;
    const choices = [
      [{}, "All rows", report.rows],
      ...report.faults.map(({ code, rows }) => [{ code }, code, rows]),
      [{ outcome: "cut" }, "Cut", report.cut],
      [{ outcome: "rejected" }, "Rejected", report.outcomes.rejected],
      ...(query.error ? [[{ error: query.error }, "Rows that give the error's numbers"]] : []),
    ];
    this.filters = choices.map(([filter]) => filter);
    fill(this.filter, choices.map(([, label, rows]) => h("option", rows == null ? label : `${label} (${number(rows)})`)));
    this.filter.selectedIndex = this.filters.findLastIndex((filter) => Object.entries(filter).every(([name, value]) => query[name] === value));
    this.label = choices[this.filter.selectedIndex][1];
    for (const { sort, cell } of this.sorters) cell.ariaSort = sort !== query.sort ? null : query.descending ? "descending" : "ascending";
  }

  async fetch(place) {
    this.element.ariaBusy = "true";
    try {
      const { count, rows } = await api.rows(place);
      if (place.query === this.query) this.draw(place, count, rows);
    } catch (error) {
      if (place.job === this.job) this.complain(error.message);
    }
    this.element.ariaBusy = String(place.query !== this.query);
  }

  draw(place, count, rows) {
    this.count = count;
    const lines = rows.map((row, index) => this.line(row, { ...place, at: place.at + index }));
    const focused = [...this.body.children].indexOf(document.activeElement.closest("tr"));
    fill(this.body, lines);
    if (focused >= 0) this.focus(Math.min(focused, lines.length - 1));
    else lines[0]?.querySelector("button").setAttribute("tabindex", 0);
    fill(this.range, count ? `${number(place.at + 1)}–${number(place.at + rows.length)} of ${number(count)}` : "0 rows");
    fill(this.none, place.query.error ? "No row gives these numbers under this recipe and these options." : "No row fits this filter.");
    this.none.hidden = count > 0;
    this.turners.forEach((turner, index) => (turner.ariaDisabled = String(index < 2 ? !place.at : place.at + rows.length >= count)));
    // Reading rows back can be slow, as from Parquet, so their text follows the figures.
    const write = (gists) => gists.forEach((gist, index) => fill(lines[index].querySelector("bdi"), gist));
    api.gists({ job: place.job, rows: rows.map(({ row }) => row) }).then(write, (error) => lines[0]?.isConnected && this.complain(error.message));
  }

  line(row, place) {
    const codes = [...this.severities.keys()].filter((code) => row.codes.includes(code) && code !== "row-rejected"); // the outcome says so
    const marked = (code) => h(`code.vi-code.vi-${this.severities.get(code)}-code`, code);
    const more = codes.length > SHOWN_CODES && h("span.vi-note", `+${codes.length - SHOWN_CODES}`);
    const figure = (column) => h(`td.vi-figures.vi-at-${column}`, row.outcome === "rejected" && !row[column] ? "–" : number(row[column]));
    return h(
      "tr",
      { onclick: () => this.open(place), "data-row": row.row },
      h("th", { scope: "row" }, h("button.vi-row-link", { type: "button", tabindex: -1, "aria-label": `Open row ${row.row}` }, number(row.row))),
      h("td.vi-at-gist", h("bdi")),
      h("td.vi-at-codes", { title: codes.join(", ") }, codes.slice(0, SHOWN_CODES).map(marked), more),
      h(`td.vi-at-outcome.${row.outcome === "encoded" ? "vi-note" : "vi-bad"}`, row.outcome),
      Object.keys(FIGURES).map(figure),
    );
  }

  /** The table is one stop for Tab. */
  focus(index) {
    const links = [...this.body.querySelectorAll("button")];
    links.forEach((link, at) => (link.tabIndex = at === index ? 0 : -1));
    links[index]?.focus();
  }

  press(event) {
    const lines = [...this.body.children];
    const at = lines.indexOf(event.target.closest("tr"));
    const index = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: lines.length - 1 }[event.key];
    const pages = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 }[event.key];
    if (event.altKey || (index == null && !pages)) return;
    event.preventDefault();
    if (pages) this.turn(pages);
    else if (lines[index]) this.focus(index);
  }

  open(place, label = this.label) {
    return this.stepper.open(place, label).catch((error) => this.complain(error.message));
  }

  /** On coming back from Inspect, shows the row that was last seen there. */
  async follow({ query, at }) {
    app.showTab("dataset");
    if (vi.toJson(query) !== vi.toJson(this.query)) return;
    await Promise.all([this.show({}, at - (at % data.pageRows)), shown(root)]);
    this.focus(at % data.pageRows);
  }
}

/** The bar in Inspect. It stays for as long as Inspect shows its row, edited or not. */
class Stepper {
  constructor(goBack) {
    this.words = h("span.vi-step-words", { role: "status" });
    this.previous = button("‹ Previous", () => this.step(-1), { title: "Key: [" });
    this.next = button("Next ›", () => this.step(1), { title: "Key: ]" });
    const back = button("← Dataset", () => goBack(this.place));
    this.element = h("nav.vi-stepper", { "aria-label": "Rows of the dataset", "data-testid": "stepper" }, back, this.words, this.previous, this.next);
    this.catchUp = vi.latestOnly((place) => this.show(place).catch((error) => fill(this.words, h("span.vi-bad", error.message))));
    app.subscribe(({ draft }) => draft.origin !== this.origin && this.close());
    document.addEventListener("keydown", ({ key, target, metaKey }) => {
      const by = { "[": -1, "]": 1 }[key];
      if (by && !metaKey && this.element.checkVisibility() && !target.closest("input, textarea, select")) this.step(by);
    });
  }

  async open(place, label) {
    Object.assign(this, { place, label });
    await this.show(place);
    fill(app.banner, this.element);
    app.open({ draft: app.state.draft });
    await shown(this.element);
    this.next.focus();
  }

  async show(place) {
    const { count, draft } = await api.row(place);
    const { index, file, line } = (this.origin = draft.origin);
    this.count = count;
    app.update({ draft });
    const where = [file?.split(/[\\/]/).at(-1), line && `line ${number(line)}`].filter(Boolean).join(", ");
    fill(this.words, h("b", `Row ${number(index)}`), h("span.vi-note", `${this.label}: ${number(place.at + 1)} of ${number(count)}`), h("bdi.vi-note", where));
    this.previous.ariaDisabled = String(place.at === 0);
    this.next.ariaDisabled = String(place.at === count - 1);
  }

  step(by) {
    const at = this.place.at + by;
    if (at >= 0 && at < this.count) this.catchUp((this.place = { ...this.place, at }));
  }

  close() {
    this.element.remove();
  }
}

/** A trainer's message leads to the rows that give its numbers, and to the findings that can cause it. */
class ErrorSearch {
  constructor(table, list) {
    Object.assign(this, { table, list });
    this.search = vi.latestOnly(() => this.explain().catch((error) => fill(this.answer, h("p.vi-bad", error.message))));
    const placeholder = "Image features and image tokens do not match: tokens: 1200, features 1536";
    this.text = h("textarea.vi-input", { rows: 3, placeholder, spellcheck: "false", "aria-label": "Your trainer's error", oninput: () => this.search() });
    this.answer = h(".vi-error-answer", { "aria-live": "polite", "data-testid": "error-answer" });
    this.element = card("Find the rows behind an error", null, h(".vi-editor-body", this.text, this.answer));
  }

  async explain() {
    const { table } = this;
    const text = this.text.value.trim();
    const { suspects, numbers, notes } = text ? await api.explain({ text }) : { suspects: [], numbers: {}, notes: [] };
    const hasNumbers = Object.keys(numbers).length > 0;
    if (hasNumbers) await this.list({ error: text });
    else if (table.query.error) table.show(NO_FILTER);
    const present = table.report.faults.filter((fault) => suspects.some(({ code }) => code === fault.code));
    const links = present.map(({ code, rows }) => h("button.vi-button.vi-remedy", { type: "button", onclick: () => this.list({ code }) }, `${code}: ${counted(rows, "row")}`));
    const absent = suspects.length ? "No row has a fault that is known to cause it." : "No known data fault prints this message.";
    const causes = links.length ? h(".vi-fix", h("span", "Faults here that can cause it:"), links) : !hasNumbers && h("p", absent);
    fill(this.answer, text !== "" && [notes.map((note) => h("p.vi-note", note)), causes]);
  }
}
