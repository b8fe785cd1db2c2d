// The table of an audit's rows. The server keeps them, and sends a page at a time.

import { fill, h, number } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { latestOnly, messageOf, toJson } from "../../static/calls.js";
import { button, shown, submitting, textInput } from "../../static/controls.js";
import { ALL_ROWS, amend, listing, NO_FILTER } from "./kept.js";
import { Stepper } from "./stepper.js";

/** @import { AuditPayload } from "../../../render/static/payloads.js" */
/** @import { Place, Query, RowFigures, RowsPage } from "../../static/payloads.js" */
/** @import { DatasetView } from "./tab.js" */

/** @typedef {{filter: Partial<Query>, label: string, rows?: number}} FilterChoice */

const FIGURES = /** @type {const} */ ([
  ["full_length", "Length"],
  ["visual", "Visual"],
  ["trained", "Trained"],
]);
const TURNS = /** @type {const} */ ([
  ["First", "«", -Infinity],
  ["Previous", "‹", -1],
  ["Next", "›", 1],
  ["Last", "»", Infinity],
]);
/** @type {Record<string, number | undefined>} */
const PAGE_KEYS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };
const SHOWN_CODES = 2;
const NO_ROW_GIVES =
  "Under this recipe and these options, no row gives these numbers, alone or with a second faulty row. " +
  "Sums of three or more are not searched.";

export class RowTable {
  job = "";
  count = 0;
  /** @type {AuditPayload["faults"]} */
  faults = [];
  /** @type {FilterChoice[]} Those that the report gives. */
  standing = [];

  filter = h("select.vi-input", { "aria-label": "Filter the rows" });
  sorters = [this.sorter(null, "Row"), ...FIGURES.map(([column, label]) => this.sorter(column, label))];
  body = h("tbody");
  none = h("p.vi-empty");
  range = h("span.vi-note", { role: "status", "data-testid": "row-range" });
  turners = TURNS.map(([name, glyph, pages]) =>
    button(glyph, () => this.turn(pages), { "aria-label": `${name} page`, title: `${name} page` }),
  );

  /**
   * @param {DatasetView} view
   * @param {(message: string | null) => void} complain
   */
  constructor(view, complain) {
    this.view = view;
    this.complain = complain;
    this.load = latestOnly(this.fetch.bind(this));
    this.stepper = new Stepper(view.api, (place) => this.follow(place));
    this.filter.addEventListener("change", () => this.show({ ...NO_FILTER, ...this.chosen.filter }));
    this.body.addEventListener("keydown", (event) => this.press(event));
    const [first, ...figures] = this.sorters.map(({ cell }) => cell);
    const head = h(
      "tr",
      first,
      h("th.vi-at-gist", "Starts with"),
      h("th.vi-at-codes", "Findings"),
      h("th.vi-at-outcome", "Outcome"),
      figures,
    );
    this.wanted = textInput({
      type: "number",
      min: 0,
      required: "",
      placeholder: "Open row…",
      "aria-label": "Open a row by its number",
    });
    const onsubmit = submitting(() =>
      this.open({ job: this.job, query: ALL_ROWS, at: this.wanted.valueAsNumber }, "All rows"),
    );
    const tools = h(
      ".vi-card-heading",
      this.filter,
      h("form", { onsubmit }, this.wanted),
      h(".vi-pager.vi-push", this.range, this.turners),
    );
    this.element = h(
      ".vi-card.vi-rows",
      { "data-testid": "rows" },
      tools,
      h("table.vi-table", h("thead", head), this.body),
      this.none,
    );
  }

  /**
   * @param {string | null} sort
   * @param {string} label
   */
  sorter(sort, label) {
    const onclick = () =>
      this.show({ sort, descending: sort === this.query.sort ? !this.query.descending : sort !== null });
    const control = h("button.vi-sorter", { type: "button", onclick }, label);
    return { sort, cell: h(sort ? `th.vi-at-${sort}.vi-figures` : "th.vi-at-row", { scope: "col" }, control) };
  }

  get query() {
    return listing.value.query;
  }

  /** @returns {FilterChoice[]} */
  get choices() {
    const { error } = this.query;
    return error
      ? [...this.standing, { filter: { error }, label: "Rows that give the error's numbers, alone or else in pairs" }]
      : this.standing;
  }

  get chosen() {
    return this.choices[this.filter.selectedIndex];
  }

  /**
   * The filter and the order carry over to the next audit, unless it no longer has that finding.
   * @param {AuditPayload} report
   */
  startOver({ faults }) {
    const isGone = this.query.code && !faults.some(({ code }) => code === this.query.code);
    amend(listing, { query: isGone ? { ...this.query, ...NO_FILTER } : this.query, at: 0 });
  }

  /**
   * @param {string} job
   * @param {AuditPayload} report
   */
  reset(job, report) {
    this.job = job;
    this.count = 0;
    this.faults = report.faults;
    this.standing = [
      { filter: {}, label: "All rows", rows: report.rows },
      ...report.faults.map(({ code, rows }) => ({ filter: { code }, label: code, rows })),
      { filter: { outcome: "cut" }, label: "Cut", rows: report.cut },
      { filter: { outcome: "rejected" }, label: "Rejected", rows: report.outcomes.rejected },
      { filter: { outcome: "unchecked" }, label: "Not checked", rows: report.unchecked },
    ];
    this.wanted.value = "";
    fill(this.body);
    this.show({}, listing.value.at);
  }

  /** @param {Partial<Query>} changes */
  show(changes, at = 0) {
    amend(listing, { query: { ...this.query, ...changes }, at });
    this.drawControls();
    return this.load({ job: this.job, query: this.query, at });
  }

  /** @param {number} pages */
  turn(pages) {
    const size = this.view.data.page_rows;
    const last = Math.max(0, Math.ceil(this.count / size) - 1);
    const at = Math.max(0, Math.min(last, listing.value.at / size + pages)) * size;
    if (at !== listing.value.at) this.show({}, at);
  }

  drawControls() {
    const { choices, query } = this;
    const items = choices.map(({ label, rows }) => h("option", rows == null ? label : `${label} (${number(rows)})`));
    fill(this.filter, items);
    this.filter.selectedIndex = choices.findLastIndex(({ filter }) =>
      Object.entries(filter).every(([name, value]) => Reflect.get(query, name) === value),
    );
    const direction = query.descending ? "descending" : "ascending";
    for (const { sort, cell } of this.sorters) cell.ariaSort = sort === query.sort ? direction : null;
  }

  /** @param {Place} place */
  async fetch(place) {
    this.element.ariaBusy = "true";
    try {
      const page = await this.view.api.rows(place);
      if (place.query === this.query) this.draw(place, page);
    } catch (error) {
      if (place.job === this.job) this.complain(messageOf(error));
    }
    this.element.ariaBusy = String(place.query !== this.query);
  }

  /**
   * @param {Place} place
   * @param {RowsPage} page
   */
  draw(place, { count, rows }) {
    this.count = count;
    const gists = rows.map(() => h("bdi"));
    const lines = rows.map((row, index) => this.line(row, gists[index], { ...place, at: place.at + index }));
    const focused = this.focusedLine();
    fill(this.body, lines);
    if (focused >= 0) this.focus(Math.min(focused, lines.length - 1));
    else this.body.querySelector("button")?.setAttribute("tabindex", "0");
    const end = place.at + rows.length;
    fill(this.range, count ? `${number(place.at + 1)}–${number(end)} of ${number(count)}` : "0 rows");
    fill(this.none, place.query.error ? NO_ROW_GIVES : "No row fits this filter.");
    this.none.hidden = count > 0;
    for (const [index, [, , pages]] of TURNS.entries()) {
      this.turners[index].ariaDisabled = String(pages < 0 ? place.at === 0 : end >= count);
    }
    // Reading rows back can be slow, as from Parquet, so their text follows the figures.
    this.view.api.gists({ job: place.job, rows: rows.map(({ row }) => row) }).then(
      (texts) => texts.map((text, index) => fill(gists[index], text)),
      (error) => lines[0]?.isConnected && this.complain(error.message),
    );
  }

  /**
   * @param {RowFigures} row
   * @param {HTMLElement} gist
   * @param {Place} place
   */
  line(row, gist, place) {
    const faults = this.faults.filter(({ code }) => row.codes.includes(code) && code !== "row-rejected"); // the outcome says so
    const marks = faults.slice(0, SHOWN_CODES).map(({ code, severity }) => h(`code.vi-code.vi-${severity}-code`, code));
    const more = faults.length > SHOWN_CODES && h("span.vi-note", `+${faults.length - SHOWN_CODES}`);
    const link = h(
      "button.vi-row-link",
      { type: "button", tabindex: -1, "aria-label": `Open row ${row.row}` },
      number(row.row),
    );
    return h(
      "tr",
      { onclick: () => this.open(place, this.chosen.label), "data-row": row.row },
      h("th", { scope: "row" }, link),
      h("td.vi-at-gist", gist),
      h("td.vi-at-codes", { title: faults.map(({ code }) => code).join(", ") }, marks, more),
      h(`td.vi-at-outcome.${row.outcome === "encoded" ? "vi-note" : "vi-bad"}`, row.outcome),
      FIGURES.map(([column]) =>
        h(
          `td.vi-figures.vi-at-${column}`,
          ["rejected", "unchecked"].includes(row.outcome) && !row[column] ? "–" : number(row[column]),
        ),
      ),
    );
  }

  focusedLine() {
    return [...this.body.rows].findIndex((line) => line.contains(document.activeElement));
  }

  /**
   * The table is one stop for Tab.
   * @param {number} index
   */
  focus(index) {
    const links = [...this.body.querySelectorAll("button")];
    for (const [at, link] of links.entries()) link.tabIndex = at === index ? 0 : -1;
    links[index]?.focus();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const at = this.focusedLine();
    /** @type {Record<string, number | undefined>} */
    const moves = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: this.body.rows.length - 1 };
    const [index, pages] = [moves[event.key], PAGE_KEYS[event.key]];
    if (event.altKey || (index == null && !pages)) return;
    event.preventDefault();
    if (pages) this.turn(pages);
    else if (index != null && this.body.rows[index]) this.focus(index);
  }

  /**
   * @param {Place} place
   * @param {string} label
   */
  open(place, label) {
    this.complain(null);
    return this.stepper.open(place, label).catch((error) => this.complain(error.message));
  }

  /**
   * On coming back from Inspect, shows the row that was last seen there.
   * @param {Place} place
   */
  async follow({ query, at }) {
    app.set({ tab: "dataset" });
    if (toJson(query) !== toJson(this.query)) return;
    const line = at % this.view.data.page_rows;
    await Promise.all([this.show({}, at - line), shown(this.view.root)]);
    this.focus(line);
  }
}
