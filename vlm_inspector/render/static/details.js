// Words for whatever is pointed at.

import { h, number } from "./dom.js";
import { offsetAt } from "./pairs.js";
import { mediaTitle, viewNumber, viewsOf } from "./pictures.js";
import { HAIR, IGNORE, itemAt } from "./sequence.js";
import { spelled } from "./spelling.js";

/** @import { Child } from "./dom.js" */
/** @import { Overlay, RowPayload } from "./payloads.js" */
/** @import { Sequence, Stretch } from "./sequence.js" */

const SHIFTS = {
  none: "Labels are not shifted: the model shifts them.",
  left: "Labels are shifted: each is the target for the next position.",
  "left-dropping-last": "Labels are shifted, and the last token is a label only.",
};

/**
 * What a fold of placeholders stands for, such as "image 1, tile 3".
 * @param {RowPayload} row
 * @param {Sequence} sequence
 * @param {number} position
 */
export function foldName(row, sequence, position) {
  const index = itemAt(sequence.runs, position)?.media ?? -1;
  const media = row.media[index];
  if (!media) return "placeholder for no file";
  const words = [mediaTitle(row, index)];
  const block = itemAt(sequence.blocks, position);
  if (!block) return words[0];
  const [first, last] = [block.areas[0], block.areas[block.areas.length - 1]];
  if (media.frames) {
    const [from, to] = [media.frames[first.frame], media.frames[last.frame]];
    words.push(first.frame === last.frame ? `frame ${from}` : `frames ${from} + ${to}`);
  }
  const grid = media.grids[first.grid];
  if (first.grid !== last.grid) words.push("all scales");
  else if (block.patches.view != null && viewsOf(grid) > 1) {
    const view =
      Math.floor(first.box[1] * grid.rows + HAIR) * grid.columns + Math.floor(first.box[0] * grid.columns + HAIR);
    words.push(`${grid.name} ${viewNumber(media.grids, first.grid, view)}`);
  } else if (media.grids.length > 1) words.push(grid.name + (viewsOf(grid) > 1 ? "s" : ""));
  return words.join(", ");
}

/**
 * @param {string} name
 * @param {...Child} value
 */
export const fact = (name, ...value) => h("span.vi-fact", h("span", name), " ", h("b", value));

/**
 * @param {Pick<Sequence, "pieces">} source
 * @param {number} id
 */
export const quoted = (source, id) => h("code.vi-quote", spelled(source.pieces[id]));

/**
 * @param {RowPayload} row
 * @param {Sequence} sequence
 * @param {number} start
 * @param {number} stop
 */
export function describeTokens(row, sequence, start, stop) {
  const single = stop - start === 1;
  const id = sequence.idAt(start);
  const state = !sequence.isKept(start) ? "cut" : sequence.isTrained(start) ? "trained" : "ignored";
  const what = itemAt(sequence.runs, start) ? foldName(row, sequence, start) : itemAt(sequence.spans, start)?.kind;
  /** @param {number} first */
  const stretch = (first) => (single ? number(first) : `${number(first)}–${number(first + stop - start - 1)}`);
  /** @type {Child[]} */
  const facts = [fact("position", stretch(start - offsetAt(row, start))), fact("id", String(id))];
  if (state !== "cut") facts.push(...trainerFacts(sequence, start, stretch, row));
  const codes = sequence.findingsAt(start).map(({ code }) => h("code.vi-code", code));
  return [
    h(".vi-line", quoted(sequence, id), h("b", state), h("span", what), codes),
    h(".vi-line", facts),
    single && overlayFacts(row.overlay, sequence, start),
  ];
}

/**
 * @param {Sequence} sequence
 * @param {number} position
 * @param {(first: number) => string} stretch
 * @param {RowPayload} row
 */
function trainerFacts(sequence, position, stretch, row) {
  const [offset, next] = [offsetAt(row, position), sequence.nextKept(position)];
  const fork = row.pair?.fork ?? 0;
  const index = sequence.indexAt(position) - (sequence.indexAt(fork + offset) - sequence.indexAt(fork));
  if (index >= sequence.length) return [h("span", "a label only: it is not in input_ids")];
  const target = offsetAt(row, next ?? 0) > offset ? IGNORE : sequence.targetAt(next);
  const instead = sequence.retargets[position];
  return [
    fact("trainer's index", stretch(index)),
    fact("label", String(sequence.labelAt(position))),
    fact("predicts", target === IGNORE ? "nothing scored" : [quoted(sequence, target), ` ${target}`]),
    instead != null && instead !== IGNORE && fact("taught in its place", quoted(sequence, instead)),
  ];
}

/**
 * @param {Overlay | null} overlay
 * @param {Sequence} sequence
 * @param {number} position
 */
function overlayFacts(overlay, sequence, position) {
  const value = overlay?.values[position];
  if (!overlay || value == null) return null;
  const likely = (overlay.alternatives[position] ?? []).map(([id, probability]) =>
    h("span.vi-fact", quoted(sequence, id), ` ${(probability * 100).toFixed(1)}%`),
  );
  return h(".vi-line", fact(overlay.name, value.toFixed(3)), likely);
}

/**
 * @param {Element} tile
 * @param {Stretch[]} stretches
 * @param {number | null} [underPointer]
 */
export function describeTile(tile, stretches, underPointer) {
  const [first, last] = [stretches[0]?.[0], stretches[stretches.length - 1]?.[1] - 1];
  return [
    h(".vi-line", h("b", tile.getAttribute("aria-label"))),
    h(
      ".vi-line",
      stretches.length ? fact("positions", `${number(first)}–${number(last)}`) : "No token stands for this view.",
      underPointer != null && fact("this patch", number(underPointer)),
    ),
  ];
}

/** @param {Sequence | null} sequence */
export function describeNothing(sequence) {
  return [
    h(".vi-line", "Point at a token or a tile. A click pins it."),
    sequence && h(".vi-line", SHIFTS[sequence.shift]),
  ];
}
