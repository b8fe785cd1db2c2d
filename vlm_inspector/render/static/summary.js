// The counts: the line on top, the legend, and the table of placeholders.

import { h, number, placed, range } from "./dom.js";
import { mediaTitle } from "./pictures.js";
import { totalOf } from "./sequence.js";

export function summaryLine(row) {
  if (row.rejection) return h(".vi-rejected", h("b", "Rejected. "), row.rejection);
  const { length, fullLength, visualCount, trainedCount, kept } = row.encoding;
  const stat = (kind, value, words) => [h(`span.vi-stat.vi-of-${kind}`, h("b", value), ` ${words}`), " "];
  const share = row.limit && (length / row.limit) * 100;
  const lost = fullLength - totalOf(kept);
  return [
    stat("all", number(length), length === 1 ? "token" : "tokens"),
    stat("visual", number(visualCount), "visual"),
    stat(trainedCount ? "trained" : "fault", number(trainedCount), "trained"),
    lost > 0 && stat("fault", number(lost), "cut"),
    row.limit
      ? stat(
          share > 100 ? "fault" : "limit",
          `${share < 1 ? share.toFixed(1) : Math.floor(share)}%`,
          `of the ${number(row.limit)} limit`,
        )
      : h("span.vi-stat", "no length limit"),
    meter(row),
  ];
}

/** The whole row to scale, against the length limit. */
function meter({ limit, encoding: { fullLength, runs, scored, kept } }) {
  const scale = Math.max(fullLength, limit ?? 0, 1);
  const bar = (kind, [start, stop]) => h(`i.vi-of-${kind}`, { style: placed([start / scale, 0, stop / scale, 1]) });
  const joined = (stretches) =>
    stretches.reduce((bars, [start, stop]) => {
      if (start - bars.at(-1)?.[1] < scale / 400) bars.at(-1)[1] = stop;
      else bars.push([start, stop]);
      return bars;
    }, []);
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

export function legend(row, sequence) {
  if (!sequence) return null;
  const kept = totalOf(sequence.kept);
  const folds = sequence.segments.filter(({ fold, start }) => fold && sequence.isKept(start));
  const inFolds = (test) => totalOf(folds.filter(test).map(({ start, stop }) => [start, stop]));
  const padding = inFolds(({ fold }) => fold === "padding");
  const entry = (classes, name, count) =>
    h("span", h(`span.vi-key${classes}`, name), count != null && ` ${number(count)}`);
  return [
    entry(".vi-trained", "trained", sequence.trainedCount),
    entry("", "ignored", kept - sequence.trainedCount - inFolds(({ start }) => !sequence.isTrained(start))),
    entry(".vi-pill.vi-media", "visual", sequence.visualCount),
    padding > 0 && entry(".vi-pill.vi-padding", "pad", padding),
    kept < sequence.fullLength && entry(".vi-cut", "cut", sequence.fullLength - kept),
    row.overlay && entry(".vi-heat", `${row.overlay.name} 0 to ${+row.overlay.ceiling.toFixed(1)}`),
  ];
}

export function countsTable(row) {
  if (!row.encoding || !row.media.length) return null;
  const line = (name, placeholders, features, arithmetic) =>
    h(
      `tr${placeholders === features ? "" : ".vi-bad"}`,
      h("th", { scope: "row" }, name),
      h("td.vi-figures", number(placeholders)),
      h("td.vi-sign", placeholders === features ? "=" : "≠"),
      h("td.vi-figures", number(features)),
      h("td", arithmetic),
    );
  const lines = row.media.map(({ placeholders, written, features, arithmetic, used }, index) => {
    const cut = written > placeholders ? `; ${number(written - placeholders)} cut` : "";
    return line(mediaTitle(row, index), placeholders, features, used ? arithmetic + cut : "not sent to the encoder");
  });
  const stray = row.encoding.visualCount - row.media.reduce((sum, { placeholders }) => sum + placeholders, 0);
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
