// Questions about one encoded row. Positions count tokens in the uncut row; a stretch is [start, stop).

import { range } from "./dom.js";

/** @import { Box } from "./dom.js" */
/** @import { Area, Block, EncodingPayload, Finding, Grid, Patches } from "./payloads.js" */
/** @typedef {[number, number]} Stretch */
/** @typedef {Omit<Area, "box">} Place  one grid of one picture */
/** @typedef {{start: number, stop: number, turn: number, fold: boolean}} Segment */

export const IGNORE = -100;
const LONGEST_FOLD = 16384;
/** @type {Box} */
export const WHOLE = [0, 0, 1, 1];
export const HAIR = 1e-6; // boxes that only touch do not overlap

/**
 * The index of the last item that starts at or before a position, or -1.
 * @template T
 * @param {T[]} items
 * @param {number} position
 * @param {(item: T) => number} startOf
 */
export function lastAtOrBefore(items, position, startOf) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (startOf(items[middle]) <= position) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/**
 * @template {{start: number, stop: number}} T
 * @param {T[]} items
 * @param {number} position
 */
export function itemAt(items, position) {
  const item = items[lastAtOrBefore(items, position, (each) => each.start)];
  return item && position < item.stop ? item : null;
}

/**
 * Whether sorted stretches share a position with [start, stop).
 * @param {Stretch[]} stretches
 * @param {number} start
 * @param {number} [stop]
 */
export function touches(stretches, start, stop = start + 1) {
  return stretches[lastAtOrBefore(stretches, stop - 1, (stretch) => stretch[0])]?.[1] > start;
}

/** @param {number[][]} stretches */
export const totalOf = (stretches) => stretches.reduce((sum, [start, stop]) => sum + stop - start, 0);

/**
 * @param {Box} outer
 * @param {Box} inner
 * @returns {Box}
 */
function within([left, top, right, bottom], inner) {
  const [width, height] = [right - left, bottom - top];
  return [left + inner[0] * width, top + inner[1] * height, left + inner[2] * width, top + inner[3] * height];
}

/**
 * @param {number} columns
 * @param {number} rows
 * @param {number} column
 * @param {number} row
 * @returns {Box}
 */
function cellBox(columns, rows, column, row) {
  return [column / columns, row / rows, Math.min(1, (column + 1) / columns), Math.min(1, (row + 1) / rows)];
}

/**
 * @param {Grid} grid
 * @param {number} view
 */
export const viewBox = (grid, view) =>
  cellBox(grid.columns, grid.rows, view % grid.columns, Math.floor(view / grid.columns));

/**
 * The tokens in one row of a block.
 * @param {Patches} patches
 */
export const stride = ({ columns, newline }) => columns + Number(newline);

/** @param {Place} place */
export const placeKey = ({ media, frame, grid }) => `${media}/${frame}/${grid}`;

/**
 * The tokens of a block that see a box of the grid, where the block lies on `area`.
 * @param {Block} block
 * @param {Box} area
 * @param {Box} box
 * @returns {Stretch[]}
 */
function stretchesOver(block, area, box) {
  const { columns, rows, overhang, pooled } = block.patches;
  /** @type {(axis: number, count: number) => Stretch} */
  const cells = (axis, count) => {
    const scale = (count - overhang) / (area[axis + 2] - area[axis]);
    const first = Math.floor((box[axis] - area[axis]) * scale + HAIR);
    const last = Math.ceil((box[axis + 2] - area[axis]) * scale - HAIR);
    return [Math.max(0, first), Math.min(count, last)];
  };
  if ([0, 1].some((axis) => box[axis] > area[axis + 2] - HAIR || box[axis + 2] < area[axis] + HAIR)) return [];
  if (pooled) return [[block.start, block.stop]];
  const [[left, right], [top, bottom]] = [cells(0, columns), cells(1, rows)];
  return range(Math.max(0, bottom - top))
    .map((row) => block.start + (top + row) * stride(block.patches))
    .map(/** @returns {Stretch} */ (start) => [start + left, Math.min(start + right, block.stop)])
    .filter(([start, stop]) => start < stop);
}

export class Sequence {
  /**
   * @param {EncodingPayload} encoding
   * @param {Finding[]} findings
   */
  constructor(encoding, findings) {
    this.length = encoding.length;
    this.fullLength = encoding.fullLength;
    this.visualCount = encoding.visualCount;
    this.trainedCount = encoding.trainedCount;
    this.tokens = encoding.tokens;
    this.kept = encoding.kept;
    this.trained = encoding.trained;
    this.scored = encoding.scored;
    this.thoughts = encoding.thoughts;
    this.retargets = encoding.retargets;
    this.shift = encoding.shift;
    this.blocks = encoding.blocks;
    this.pieces = encoding.pieces;
    this.runs = encoding.runs.map((run) => ({ ...run, stop: run.start + run.count }));
    let stop = 0;
    this.spans = encoding.spans.map(([length, turn, kind]) => {
      stop += length;
      return { start: stop - length, stop, turn, kind };
    });
    this.special = new Set(encoding.special);
    this.findings = findings.flatMap(({ positions, ...finding }) =>
      positions?.length ? [{ ...finding, positions }] : [],
    );
    this.blocksOn = Map.groupBy(
      this.blocks.flatMap((block) => block.areas.map((area) => ({ block, area }))),
      ({ area }) => placeKey(area),
    );
    this.segments = this.segmented();
  }

  /** @param {number} position */
  idAt(position) {
    const run = this.runs[lastAtOrBefore(this.runs, position, (each) => each.start)];
    return this.tokens[run ? run.index + Math.max(0, position - run.stop + 1) : position];
  }

  /** @param {number} position */
  pieceAt(position) {
    return this.pieces[this.idAt(position)];
  }

  /** @param {number} position */
  isKept(position) {
    return touches(this.kept, position);
  }

  /**
   * A cut token counts as trained if it would have been.
   * @param {number} position
   */
  isTrained(position) {
    return touches(this.isKept(position) ? this.scored : this.trained, position);
  }

  /** @param {number | undefined} position */
  targetAt(position) {
    if (position == null) return IGNORE;
    return this.retargets[position] ?? (touches(this.trained, position) ? this.idAt(position) : IGNORE);
  }

  /** @param {number} position */
  nextKept(position) {
    return this.isKept(position + 1) ? position + 1 : this.kept.find(([start]) => start > position)?.[0];
  }

  /**
   * The place of a kept position in the trainer's `input_ids`.
   * @param {number} position
   */
  indexAt(position) {
    return totalOf(this.kept.map(([start, stop]) => [Math.min(start, position), Math.min(stop, position)]));
  }

  /** @param {number} position */
  labelAt(position) {
    return this.targetAt(this.shift === "none" ? position : this.nextKept(position));
  }

  /** @param {number} position */
  findingsAt(position) {
    return this.findings.filter(({ positions }) =>
      positions.some(([start, stop]) => start <= position && position < stop),
    );
  }

  /**
   * The areas of the pictures that [start, stop) sees: one patch for a single token, else its whole block.
   * @param {number} start
   * @param {number} stop
   */
  areasOf(start, stop) {
    const block = itemAt(this.blocks, start);
    if (!block) return [];
    const { columns, rows, overhang, pooled } = block.patches;
    if (pooled || stop - start > 1) return block.areas;
    const [column, row] = [
      (start - block.start) % stride(block.patches),
      Math.floor((start - block.start) / stride(block.patches)),
    ];
    if (column === columns) return [];
    const cell = cellBox(columns - overhang, rows - overhang, column, row);
    return block.areas.map((area) => ({ ...area, box: within(area.box, cell) }));
  }

  /**
   * The sorted stretches of tokens that see a box of one grid of one picture.
   * @param {Place} place
   * @param {Box} box
   */
  seeing(place, box) {
    return (this.blocksOn.get(placeKey(place)) ?? []).flatMap(({ block, area }) => stretchesOver(block, area.box, box));
  }

  /**
   * Whether the tokens on this grid also see other grids or frames.
   * @param {Place} place
   */
  isFused(place) {
    return (this.blocksOn.get(placeKey(place))?.[0].block.areas.length ?? 0) > 1;
  }

  /** The row in order. A fold is placeholders that are all alike. */
  segmented() {
    const marked = this.findings.flatMap((finding) => finding.positions);
    const ends = [...this.runs, ...this.blocks].map(({ start, stop }) => [start, stop]);
    const edges = [...ends, ...this.kept, ...this.trained, ...this.scored, ...marked].flat().sort((a, b) => a - b);
    /** @type {Segment[]} */
    const segments = [];
    for (const { start: first, stop: last, turn } of this.spans) {
      for (let start = first, stop = first; start < last; start = stop) {
        const fold = itemAt(this.runs, start) !== null;
        const nextEdge = edges[lastAtOrBefore(edges, start, (edge) => edge) + 1] ?? last;
        stop = Math.min(last, nextEdge, fold ? start + LONGEST_FOLD : last);
        const previous = segments.at(-1);
        if (!fold && previous?.fold === false && previous.turn === turn) previous.stop = stop;
        else segments.push({ start, stop, turn, fold });
      }
    }
    return segments;
  }
}
