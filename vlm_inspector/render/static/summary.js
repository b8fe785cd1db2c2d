// The counts: the line on top, the legend, and the table of placeholders.

import { h, number, placed, range } from "./dom.js";
import { sideName } from "./pairs.js";
import { mediaTitle } from "./pictures.js";
import { totalOf } from "./sequence.js";

/** @import { Child } from "./dom.js" */

/** @import { RowPayload, TokenTotals } from "./payloads.js" */
/** @import { Sequence } from "./sequence.js" */

/** @type {(kind: string, value: string, words: string) => Child} */
export const stat = (kind, value, words) => [h(`span.vi-stat.vi-of-${kind}`, h("b", value), ` ${words}`), " "];

/** @param {RowPayload} row */
export function summaryLine(row) {
  if (row.unchecked) return h(".vi-rejected.vi-unchecked", row.rejection);
  if (row.rejection || !row.encoding) return h(".vi-rejected", h("b", "Rejected. "), row.rejection);
  const { pair, limit, desirable } = row;
  if (pair)
    return [
      h(".vi-side-summary", sideName("chosen"), " ", totals(pair.chosen, limit)),
      h(".vi-side-summary", sideName("rejected"), " ", totals(pair.rejected, limit)),
    ];
  return [desirable != null && [sideName(desirable ? "desirable" : "undesirable"), " "], totals(row.encoding, limit)];
}

/**
 * @param {TokenTotals} encoding
 * @param {number | null} limit
 */
function totals(encoding, limit) {
  const { length, fullLength, visualCount, trainedCount, room, kept } = encoding;
  const share = limit ? (length / limit) * 100 : 0;
  const lost = fullLength - totalOf(kept);
  return [
    stat("all", number(length), length === 1 ? "token" : "tokens"),
    stat("visual", number(visualCount), "visual"),
    room == null
      ? stat(trainedCount ? "trained" : "fault", number(trainedCount), "trained")
      : stat("trained", number(room), "left to answer"),
    lost > 0 && stat("fault", number(lost), "cut"),
    limit
      ? stat(
          share > 100 ? "fault" : "limit",
          `${share < 1 ? share.toFixed(1) : Math.floor(share)}%`,
          `of the ${number(limit)} limit`,
        )
      : h("span.vi-stat", "no length limit"),
    meter(encoding, limit),
  ];
}

/**
 * Joins sorted stretches that are less than `gap` apart.
 * @param {number[][]} stretches
 * @param {number} gap
 */
export function bridged(stretches, gap) {
  /** @type {number[][]} */
  const bars = [];
  for (const [start, stop] of stretches) {
    const last = bars.at(-1);
    if (last && start - last[1] < gap) last[1] = stop;
    else bars.push([start, stop]);
  }
  return bars;
}

/**
 * The whole row to scale, against the length limit.
 * @param {TokenTotals} encoding
 * @param {number | null} limit
 */
function meter({ fullLength, runs, scored, kept }, limit) {
  const scale = Math.max(fullLength, limit ?? 0, 1);
  /** @type {(kind: string, stretch: number[]) => HTMLElement} */
  const bar = (kind, [start, stop]) => h(`i.vi-of-${kind}`, { style: placed([start / scale, 0, stop / scale, 1]) });
  /** @param {number[][]} stretches */
  const joined = (stretches) => bridged(stretches, scale / 400);
  const edges = [0, ...kept.flat(), fullLength];
  const lost = range(edges.length / 2).map((pair) => edges.slice(2 * pair, 2 * pair + 2));
  return h(
    "span.vi-meter",
    { "aria-hidden": "true" },
    bar("all", [0, fullLength]),
    joined(runs.map(({ start, count }) => [start, start + count])).map((stretch) => bar("visual", stretch)),
    joined(scored).map((stretch) => bar("trained", stretch)),
    lost.filter(([start, stop]) => start < stop).map((stretch) => bar("cut", stretch)),
  );
}

/**
 * @param {RowPayload} row
 * @param {Sequence | null} sequence
 */
export function legend(row, sequence) {
  if (!sequence) return null;
  const kept = totalOf(sequence.kept);
  const folds = sequence.segments.filter(
    ({ fold, start }) => fold && sequence.isKept(start) && !sequence.isTrained(start),
  );
  const folded = totalOf(folds.map(({ start, stop }) => [start, stop]));
  /** @type {(classes: string, name: string, count?: number) => HTMLElement} */
  const entry = (classes, name, count) =>
    h("span", h(`span.vi-key${classes}`, name), count != null && ` ${number(count)}`);
  const thoughts = totalOf(
    sequence.thoughts.flatMap(([start, stop]) =>
      sequence.scored.map(([low, high]) => [Math.max(start, low), Math.min(stop, high)]).filter(([a, b]) => a < b),
    ),
  );
  return [
    entry(".vi-trained", "trained", sequence.trainedCount),
    thoughts > 0 &&
      h(
        "span",
        h("span.vi-key.vi-trained.vi-thought", "thoughts"),
        ` ${number(thoughts)} (${Math.round((100 * thoughts) / sequence.trainedCount)}% of trained)`,
      ),
    entry("", "ignored", kept - sequence.trainedCount - folded),
    entry(".vi-pill.vi-media", "visual", sequence.visualCount),
    kept < sequence.fullLength && entry(".vi-cut", "cut", sequence.fullLength - kept),
    row.overlay && entry(".vi-heat", `${row.overlay.name} 0 to ${+row.overlay.ceiling.toFixed(1)}`),
  ];
}

/** @param {RowPayload} row */
export function countsTable(row) {
  if (!row.encoding || !row.media.length) return null;
  /** @type {(name: string, placeholders: number, features: number | null, arithmetic: string) => HTMLElement} */
  const line = (name, placeholders, features, arithmetic) =>
    h(
      `tr${placeholders === features || features === null ? "" : ".vi-bad"}`,
      h("th", { scope: "row" }, name),
      h("td.vi-figures", number(placeholders)),
      h("td.vi-sign", features === null ? "" : placeholders === features ? "=" : "≠"),
      h("td.vi-figures", features === null ? "unknown" : number(features)),
      h("td", arithmetic),
    );
  const lines = row.media.map(({ placeholders, written, features, arithmetic, used }, index) => {
    const cut = written > placeholders ? `; ${number(written - placeholders)} cut` : "";
    return line(mediaTitle(row, index), placeholders, features, used ? arithmetic + cut : "not sent to the encoder");
  });
  const { visualCount } = row.pair?.chosen ?? row.encoding;
  const stray = visualCount - row.media.reduce((sum, { placeholders }) => sum + placeholders, 0);
  if (stray > 0) lines.push(line("no file", stray, 0, "placeholders that stand for no image or video"));
  const head = h(
    "tr",
    h("th", { scope: "col" }, "Media"),
    h("th.vi-figures", { scope: "col" }, "Placeholders in the text"),
    h("td"),
    h("th.vi-figures", { scope: "col" }, "Embeddings from the encoder"),
    h("th", { scope: "col" }, "Arithmetic"),
  );
  return h("table.vi-table", { "data-testid": "counts" }, h("thead", head), h("tbody", lines));
}
