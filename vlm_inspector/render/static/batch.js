// A batch: its counts, findings, picture, rows and tensors. The same in the app, a notebook and a file.

import { Cells } from "./batch-cells.js";
import { BatchPicture } from "./batch-picture.js";
import { fill, h, number, scrollWithin } from "./dom.js";
import { findingList, severityMark } from "./findings.js";
import { stat } from "./summary.js";

/** @import { Child } from "./dom.js" */
/** @import { BatchPayload, BatchRow, Facts } from "./payloads.js" */

export class BatchView {
  /**
   * `onRow(row)` is called when the reader picks a row.
   * @param {Element} element
   * @param {{onRow: (row: number) => unknown}} handlers
   */
  constructor(element, { onRow }) {
    /** @param {number} row */
    this.onRow = (row) => {
      this.select(row);
      onRow(row);
    };
    /** @type {HTMLElement[]} */
    this.rows = [];
    this.picture = new BatchPicture(this.onRow);
    this.summary = h(".vi-summary", { "data-testid": "batch-summary", role: "status" });
    this.findings = h(".vi-card.vi-findings-card", { "data-testid": "batch-findings" });
    this.tables = h(".vi-batch-tables");
    this.picture.element.hidden = true;
    fill(element, h(".vi-batch", this.summary, this.findings, this.picture.element, this.tables));
  }

  /**
   * @param {BatchPayload} batch
   * @param {number} [selected]
   */
  async draw(batch, selected = 0) {
    const cells = await Cells.of(batch);
    const { facts, findings } = batch;
    fill(this.summary, batchSummary(batch));
    fill(this.findings, findings.length > 0 && findingList(findings));
    this.picture.element.hidden = !cells;
    if (cells) this.picture.draw(cells);
    this.rows = batch.rows.map((row, index) => this.rowLine(row, index, facts?.trained_padding[index] ?? 0));
    const lines = [this.rows, rowlessLine(batch)];
    fill(
      this.tables,
      tableCard("Rows", "batch-rows", ["Row", "Tokens", "Visual", "Trained", "Findings"], lines, [1, 2, 3]),
      facts && [tensorsTable(facts), ranksTable(facts), boundariesTable(facts)],
    );
    this.select(selected);
  }

  /**
   * @param {BatchRow} row
   * @param {number} index
   * @param {number} padding the trained positions of padding beside the row
   */
  rowLine({ counts, faults }, index, padding) {
    const figures = counts
      ? [counts.slice(0, 2).map((count) => h("td.vi-figures", number(count))), trainedCell(counts[2], padding)]
      : h("td.vi-bad.vi-figures", { colspan: 3 }, "rejected");
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      const next = this.rows[index + ({ ArrowUp: -1, ArrowDown: 1 }[event.key] ?? Number.NaN)];
      if (!next) return;
      event.preventDefault();
      next.click();
      next.querySelector("button")?.focus();
    };
    return h(
      "tr",
      { onclick: () => this.onRow(index) },
      h(
        "th",
        { scope: "row" },
        h("button.vi-locate", { type: "button", "aria-label": `Show row ${index}`, onkeydown }, String(index)),
      ),
      figures,
      h(
        "td",
        faults.map(({ code, severity }) => h("span.vi-batch-fault", severityMark(severity), h("code.vi-code", code))),
      ),
    );
  }

  /** @param {number} row */
  select(row) {
    this.rows.forEach((line, index) => {
      line.ariaCurrent = index === row ? "true" : null;
      line.querySelector("button")?.setAttribute("tabindex", index === row ? "0" : "-1");
    });
    const pane = this.rows[row]?.closest(".vi-batch-scroll");
    if (pane) scrollWithin(pane, this.rows[row]);
  }
}

/**
 * @param {number} tokens
 * @param {number} padding
 */
function trainedCell(tokens, padding) {
  return h(
    "td.vi-figures",
    number(tokens + padding),
    padding > 0 && h(".vi-note.vi-bad", `${number(padding)} of it padding`),
  );
}

/**
 * The labels that no row counts, so that the column sums to the headline.
 * @param {BatchPayload} batch
 */
function rowlessLine({ facts, rows }) {
  if (!facts) return null;
  const parts = [...rows.map(({ counts }) => counts?.[2] ?? 0), ...Object.values(facts.trained_padding)];
  const rest = parts.reduce((left, part) => left - part, facts.trained);
  const name = h("td.vi-note", { colspan: 3 }, "On a first token, or in a line with no row");
  return rest > 0 && h("tr", name, h("td.vi-figures", number(rest)), h("td"));
}

/** @param {BatchPayload} batch */
function batchSummary({ facts, rows, reading, picture }) {
  if (!facts)
    return h(
      ".vi-rejected",
      h("b", "No batch. "),
      rows.some(({ counts }) => counts) ? "The collator raises on these rows." : "The trainer rejects every row.",
    );
  const rejected = rows.length - facts.placements.length;
  return [
    stat("all", number(facts.placements.length), facts.placements.length === 1 ? "row" : "rows"),
    stat("all", `${number(facts.lines)} × ${number(facts.width)}`, "positions"),
    stat(facts.trained ? "trained" : "fault", number(facts.trained), "trained"),
    stat(
      "all",
      `${((facts.padding / Math.max(1, facts.positions)) * 100).toFixed(1)}%`,
      `wasted: ${number(facts.padding)} padding`,
    ),
    rejected > 0 && stat("fault", number(rejected), "rejected"),
    reading && h("span.vi-note.vi-push", reading),
    !picture && h("span.vi-note.vi-push", "This batch is too large to draw."),
  ];
}

/**
 * `figures` are the columns that hold numbers.
 * @param {string} title
 * @param {string} id
 * @param {string[]} columns
 * @param {Child} lines
 * @param {number[]} [figures]
 */
function tableCard(title, id, columns, lines, figures = []) {
  const head = h(
    "tr",
    columns.map((name, at) => h(`th${figures.includes(at) ? ".vi-figures" : ""}`, { scope: "col" }, name)),
  );
  const table = h("table.vi-table", { "data-testid": id }, h("thead", head), h("tbody", lines));
  return h(
    ".vi-card",
    h(".vi-card-heading", h("h2", title)),
    h(".vi-batch-scroll", { tabindex: 0, role: "group", "aria-label": title }, table),
  );
}

/** @param {Facts} facts */
function tensorsTable({ shapes }) {
  const lines = Object.entries(shapes).map(([name, shape]) => h("tr", h("td", h("code", name)), h("td", shape)));
  return tableCard("Tensors", "batch-tensors", ["Name", "Shape"], lines);
}

/** @param {Facts} facts */
function ranksTable({ ranks }) {
  const lines = ranks.map(({ start, stop, trained }, rank) =>
    h(
      `tr${trained ? "" : ".vi-bad"}`,
      h("th", { scope: "row" }, String(rank)),
      h("td", `${number(start)}–${number(stop - 1)}`),
      h("td.vi-figures", trained ? number(trained) : "none"),
    ),
  );
  return (
    lines.length > 0 &&
    tableCard("Sequence-parallel shards", "batch-ranks", ["Rank", "Positions", "Trained"], lines, [2])
  );
}

/** @param {Facts} facts */
function boundariesTable({ boundaries, placements }) {
  const rowsOn = Map.groupBy(
    placements.toSorted((a, b) => a.start - b.start),
    ({ line }) => line,
  );
  const lines = boundaries.map((edges, line) =>
    h(
      "tr",
      h("th", { scope: "row" }, String(line)),
      h("td", (rowsOn.get(line) ?? []).map(({ row }) => row).join(", ")),
      h("td", h("code", `[${edges.join(", ")}]`)),
    ),
  );
  return lines.length > 0 && tableCard("Varlen boundaries", "batch-boundaries", ["Line", "Rows", "Boundaries"], lines);
}
