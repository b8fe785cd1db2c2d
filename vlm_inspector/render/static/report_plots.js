// The audit's plots, as plain elements: they take the theme's colours and stay sharp and readable at any width.

import { counted, h, number, range } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Histogram, SizeCell } from "./payloads.js" */

/** @param {number} share */
export const percent = (share) =>
  `${share >= 0.0005 && share < 0.1 ? (share * 100).toFixed(1) : Math.round(share * 100)}%`;

/**
 * Round values from 0 up to `top`.
 * @param {number} top
 */
export function ticksUpTo(top) {
  const power = 10 ** Math.floor(Math.log10(Math.max(top / 4, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => top / each <= 5) ?? power;
  return range(Math.floor(top / step) + 1).map((index) => index * step);
}

/**
 * @param {string} title
 * @param {string} caption
 * @param {...Child} parts
 */
function plotCard(title, caption, ...parts) {
  return h(
    "figure.vi-card.vi-plot",
    h(".vi-card-heading", h("h2", title), h("span.vi-note.vi-push", caption)),
    h(".vi-plot-body", parts),
  );
}

/**
 * @param {string} title
 * @param {Histogram | null} plot
 * @param {{kind: string, noun: string, limit?: number | null}} settings
 */
export function histogramCard(title, plot, { kind, noun, limit }) {
  if (!plot) return null;
  const { step, counts, beyond, median, most } = plot;
  const [top, tallest] = [step * counts.length, Math.max(...counts)];
  /** @param {number} value */
  const left = (value) => `left:${((value + 0.5) / top) * 100}%`;
  const bars = counts.map((count, bin) => {
    const values = step === 1 ? number(bin) : `${number(bin * step)} to ${number((bin + 1) * step - 1)}`;
    const bar =
      count > 0 &&
      h(`i${limit && bin * step > limit ? ".vi-of-fault" : ""}`, { style: `height:${(count / tallest) * 100}%` });
    return h("span", { title: `${values}: ${counted(count, noun)}` }, bar);
  });
  const shown = limit != null && limit > 0 && limit < top;
  const mark =
    shown &&
    h(`.vi-limit${limit > top / 2 ? ".vi-leftward" : ""}`, { style: left(limit) }, h("span", `limit ${number(limit)}`));
  const asides = [
    beyond > 0 && `${counted(beyond, noun)} beyond ${number(top - 1)}.`,
    limit && !shown && `The limit is ${number(limit)}.`,
  ];
  const caption = `median ${number(median)}, most ${number(most)}`;
  return plotCard(
    title,
    caption,
    h(".vi-note", counted(tallest, noun)),
    h(`.vi-bars.vi-of-${kind}`, { role: "img", "aria-label": `${title}: ${caption}` }, bars, mark),
    h(
      ".vi-axis",
      ticksUpTo(top - 1).map((tick) => h("span", { style: left(tick) }, number(tick))),
    ),
    asides.some(Boolean) && h(".vi-note", asides.filter(Boolean).join(" ")),
  );
}

/**
 * Width against height, both by doublings. A dot's area is its number of images.
 * @param {SizeCell[]} cells
 */
export function sizesCard(cells) {
  if (!cells.length) return null;
  const sides = cells.flatMap(({ width, height }) => [Math.log2(width), Math.log2(height)]);
  const [low, high] = [Math.max(0, Math.floor(Math.min(...sides) - 0.3)), Math.ceil(Math.max(...sides) + 0.3)];
  /** @param {number} side */
  const at = (side) => ((Math.log2(side) - low) / (high - low)) * 100;
  const fullest = cells.toSorted((a, b) => b.images - a.images);
  const dots = fullest.map(({ width, height, images }) => {
    const style = `left:${at(width)}%;bottom:${at(height)}%;width:${4 + 16 * Math.sqrt(images / fullest[0].images)}px`;
    return h("i", { style, title: `near ${width} × ${height}: ${counted(images, "image")}` });
  });
  const every = Math.ceil((high - low) / 4);
  const ticks = range(Math.floor((high - low) / every) + 1).map((index) => 2 ** (low + index * every));
  const caption = `most near ${fullest[0].width} × ${fullest[0].height}`;
  return plotCard(
    "Image sizes",
    caption,
    h(".vi-note", "height against width, in pixels"),
    h(
      ".vi-scatter",
      h(
        ".vi-dots",
        { role: "img", "aria-label": `Image sizes: ${caption}` },
        dots,
        ticks.map((tick) => h("span", { style: `bottom:${at(tick)}%` }, number(tick))),
      ),
      h(
        ".vi-axis",
        ticks.map((tick) => h("span", { style: `left:${at(tick)}%` }, number(tick))),
      ),
    ),
  );
}
