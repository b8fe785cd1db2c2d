// A preference pair is drawn as one row: the chosen side, then the rejected one from where they part.

import { h, number } from "./dom.js";

/** @import { PairPayload, RowPayload } from "./payloads.js" */

/**
 * How far a drawn position lies past the one that it has in its own side.
 * @param {RowPayload} row
 * @param {number} position
 */
export const offsetAt = ({ pair }, position) =>
  pair && position >= pair.chosen.fullLength ? pair.chosen.fullLength - pair.fork : 0;

/**
 * @param {PairPayload | null} pair
 * @param {number} position
 */
export function sideAt(pair, position) {
  if (!pair || position < pair.fork) return null;
  return position < pair.chosen.fullLength ? "chosen" : "rejected";
}

/** @param {string | null} side */
export const sideName = (side) => side && h(`span.vi-side-name.vi-is-${side}`, side);

/**
 * @param {RowPayload} row
 * @param {number} position
 */
export function differenceMark(row, position) {
  const at = row.pair?.firstDifference;
  if (at == null || position - offsetAt(row, position) !== at) return null;
  const words = `The sides first differ here, at position ${number(at)}`;
  return h("span.vi-differs", { title: words, role: "img", "aria-label": words }, "≠");
}
