// Questions about one encoded row. Positions count tokens in the uncut row; a stretch is [start, stop).

import { range } from "./dom.js";

export const IGNORE = -100;
const LONGEST_FOLD = 16384;
export const WHOLE = [0, 0, 1, 1];
export const HAIR = 1e-6; // boxes that only touch do not overlap

/** The index of the last item that starts at or before a position, or -1. */
export function lastAtOrBefore(items, position, startOf = (item) => item.start) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (startOf(items[middle]) <= position) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function itemAt(items, position) {
  const item = items[lastAtOrBefore(items, position)];
  return item && position < item.stop ? item : null;
}

/** Whether sorted stretches share a position with [start, stop). */
export function touches(stretches, start, stop = start + 1) {
  return stretches[lastAtOrBefore(stretches, stop - 1, (stretch) => stretch[0])]?.[1] > start;
}

export const totalOf = (stretches) => stretches.reduce((sum, [start, stop]) => sum + stop - start, 0);

function within([left, top, right, bottom], inner) {
  return inner.map((share, side) => (side % 2 ? top + share * (bottom - top) : left + share * (right - left)));
}

function cellBox(columns, rows, column, row) {
  return [column / columns, row / rows, Math.min(1, (column + 1) / columns), Math.min(1, (row + 1) / rows)];
}

export const viewBox = (grid, view) =>
  cellBox(grid.columns, grid.rows, view % grid.columns, Math.floor(view / grid.columns));
export const placeKey = ({ media, frame, grid }) => `${media}/${frame}/${grid}`;

/** The tokens of a block that see a box of the grid, where the block lies on `area`. */
function stretchesOver(block, area, box) {
  const { columns, rows, overhang, pooled, newline } = block.patches;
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
    .map((row) => block.start + (top + row) * (columns + newline))
    .map((start) => [start + left, Math.min(start + right, block.stop)])
    .filter(([start, stop]) => start < stop);
}

export class Sequence {
  constructor(encoding, findings) {
    Object.assign(this, encoding);
    this.runs = encoding.runs.map((run) => ({ ...run, stop: run.start + run.count }));
    let stop = 0;
    this.spans = encoding.spans.map(([length, turn, kind]) => ({ start: stop, stop: (stop += length), turn, kind }));
    this.special = new Set(encoding.special);
    this.findings = findings.filter((finding) => finding.positions?.length);
    this.blocksOn = Map.groupBy(
      this.blocks.flatMap((block) => block.areas.map((area) => ({ block, area }))),
      ({ area }) => placeKey(area),
    );
    this.segments = this.segmented();
  }

  idAt(position) {
    const run = this.runs[lastAtOrBefore(this.runs, position)];
    return this.tokens[run ? run.index + Math.max(0, position - run.stop + 1) : position];
  }

  pieceAt(position) {
    return this.pieces[this.idAt(position)];
  }

  isKept(position) {
    return touches(this.kept, position);
  }

  /** A cut token counts as trained if it would have been. */
  isTrained(position) {
    return touches(this.isKept(position) ? this.scored : this.trained, position);
  }

  targetAt(position) {
    if (position == null) return IGNORE;
    return this.retargets[position] ?? (touches(this.trained, position) ? this.idAt(position) : IGNORE);
  }

  nextKept(position) {
    return this.isKept(position + 1) ? position + 1 : this.kept.find(([start]) => start > position)?.[0];
  }

  /** The place of a kept position in the trainer's `input_ids`. */
  indexAt(position) {
    return totalOf(this.kept.map(([start, stop]) => [Math.min(start, position), Math.min(stop, position)]));
  }

  labelAt(position) {
    return this.targetAt(this.shift === "none" ? position : this.nextKept(position));
  }

  findingsAt(position) {
    return this.findings.filter(({ positions }) =>
      positions.some(([start, stop]) => start <= position && position < stop),
    );
  }

  /** The areas of the pictures that [start, stop) sees: one patch for a single token, else its whole block. */
  areasOf(start, stop) {
    const block = itemAt(this.blocks, start);
    if (!block) return [];
    const { columns, rows, overhang, pooled, newline } = block.patches;
    if (pooled || stop - start > 1) return block.areas;
    const [column, row] = [
      (start - block.start) % (columns + newline),
      Math.floor((start - block.start) / (columns + newline)),
    ];
    if (column === columns) return [];
    const cell = cellBox(columns - overhang, rows - overhang, column, row);
    return block.areas.map((area) => ({ ...area, box: within(area.box, cell) }));
  }

  /** The sorted stretches of tokens that see a box of one grid of one picture. */
  seeing(place, box) {
    return (this.blocksOn.get(placeKey(place)) ?? []).flatMap(({ block, area }) => stretchesOver(block, area.box, box));
  }

  /** Whether the tokens on this grid also see other grids or frames. */
  isFused(place) {
    return this.blocksOn.get(placeKey(place))?.[0].block.areas.length > 1;
  }

  /** The row in order as {start, stop, turn, fold}: a fold is placeholders or padding that are all alike. */
  segmented() {
    const marked = this.findings.flatMap((finding) => finding.positions);
    const ends = [...this.runs, ...this.blocks].map(({ start, stop }) => [start, stop]);
    const edges = [...ends, ...this.kept, ...this.trained, ...this.scored, ...marked].flat().sort((a, b) => a - b);
    const segments = [];
    for (const { start: first, stop: last, turn, kind } of this.spans) {
      for (let start = first, stop; start < last; start = stop) {
        const fold = itemAt(this.runs, start) ? "media" : kind === "padding" ? "padding" : null;
        const nextEdge = edges[lastAtOrBefore(edges, start, (edge) => edge) + 1] ?? last;
        stop = Math.min(last, nextEdge, fold ? start + LONGEST_FOLD : last);
        const previous = segments.at(-1);
        if (!fold && previous?.fold === null && previous.turn === turn) previous.stop = stop;
        else segments.push({ start, stop, turn, fold });
      }
    }
    return segments;
  }
}
