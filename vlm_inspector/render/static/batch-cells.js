// Questions about a batch's tensors. A cell is a position in a line; a line holds one row, or several if packed.

import { fact, quoted } from "./details.js";
import { h, number } from "./dom.js";
import { IGNORE } from "./sequence.js";
import { codePoint, hexBytes } from "./spelling.js";

/** @import { BatchPayload, BatchRow, BatchTensors, Facts, PackedTensor } from "./payloads.js" */
/** @typedef {{line: number, column: number}} Cell */
/** @typedef {Omit<PackedTensor, "values"> & {values: Int32Array, tones?: Uint8Array}} Tensor */

// What a cell is painted with. Where cells share a pixel, the later one here wins, so that a lone label still shows.
export const TONES = ["outside", "padding", "off", "other", "on", "visual", "trained", "fault"];
export const TONE = Object.fromEntries(TONES.map((name, index) => [name, index]));
export const SHADES = 24; // the tones after TONES, for position ids

/** @param {string} base64 */
export async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const values = new Int32Array(await new Response(stream).arrayBuffer());
  for (let at = 1; at < values.length; at++) values[at] += values[at - 1];
  return values;
}

export class Cells {
  static none() {
    const facts = { lines: 0, width: 0, ranks: [], boundaries: [], placements: [] };
    return new Cells(facts, [], { lengths: [], tensors: [], pieces: {} }, []);
  }

  /** @param {BatchPayload} batch */
  static async of({ facts, rows, picture }) {
    if (!facts || !picture) return null;
    const tensors = await Promise.all(
      picture.tensors.map(async (each) => ({ ...each, values: await unpacked(each.values) })),
    );
    return new Cells(facts, rows, picture, tensors);
  }

  /**
   * @param {Pick<Facts, "lines" | "width" | "ranks" | "boundaries" | "placements">} facts
   * @param {BatchRow[]} rows
   * @param {BatchTensors} picture
   * @param {Tensor[]} tensors
   */
  constructor(facts, rows, picture, tensors) {
    this.lines = facts.lines;
    this.width = facts.width;
    this.ranks = facts.ranks;
    this.boundaries = facts.boundaries;
    this.tensors = tensors;
    this.pieces = picture.pieces;
    this.onLine = Map.groupBy(
      facts.placements.toSorted((a, b) => a.start - b.start),
      ({ line }) => line,
    );
    this.kinds = new Uint8Array(this.lines * this.width);
    /** @type {(line: number, start: number, stop: number, tone: number) => void} */
    const paint = (line, start, stop, tone) =>
      this.kinds.fill(tone, line * this.width + start, line * this.width + stop);
    for (const [line, length] of picture.lengths.entries()) paint(line, 0, length, TONE.padding);
    for (const { row, line, start, stop } of facts.placements) {
      paint(line, start, stop, TONE.on);
      for (const [low, high] of rows[row].visual) paint(line, start + low, Math.min(stop, start + high), TONE.visual);
    }
    const [labels, loss] = ["labels", "loss"].map((role) => tensors.find((each) => each.role === role)?.values);
    /** @type {(at: number) => boolean} */
    this.isCounted = loss ? (at) => loss[at] !== 0 : (at) => labels?.[at] !== IGNORE;
  }

  /** @param {Tensor} tensor */
  tones(tensor) {
    const { role, values } = tensor;
    if (role === "ids") return this.kinds;
    if (tensor.tones) return tensor.tones;
    const most = () =>
      values.reduce((high, value, at) => (this.kinds[at] > TONE.padding && value > high ? value : high), 1);
    const scale = role === "positions" ? (SHADES - 1) / most() : 0;
    /** @type {Record<string, (at: number, isPadding: boolean) => number>} */
    const byRole = {
      labels: (at, isPadding) =>
        this.isCounted(at) ? (isPadding ? TONE.fault : TONE.trained) : isPadding ? TONE.padding : TONE.off,
      mask: (at, isPadding) =>
        !values[at] !== isPadding ? TONE.fault : isPadding ? TONE.padding : values[at] % 2 ? TONE.on : TONE.other,
      positions: (at, isPadding) =>
        isPadding ? TONE.padding : TONES.length + Math.round(Math.max(0, values[at]) * scale),
    };
    const toneOf = byRole[role === "loss" ? "labels" : role];
    tensor.tones = this.kinds.map((kind, at) => kind && toneOf(at, kind === TONE.padding));
    return tensor.tones;
  }

  /**
   * What a cell says: a token's text, or a number.
   * @param {Tensor} tensor
   * @param {number} at
   */
  word({ role, values }, at) {
    const value = values[at];
    if ((role !== "ids" && role !== "labels") || value < 0) return String(value);
    const piece = this.pieces[value];
    if (typeof piece !== "string") return hexBytes(piece);
    return piece.replaceAll(" ", "·").replaceAll("\n", "↵").replaceAll("\t", "→").replace(/\p{C}/gu, codePoint);
  }

  /** @param {Cell} cell */
  placementAt({ line, column }) {
    return this.onLine.get(line)?.find(({ start, stop }) => start <= column && column < stop);
  }

  /**
   * The next cell, in reading order and round again, at which a stretch of labels begins.
   * @param {Cell} from
   * @param {number} [step]
   */
  nextTrained({ line, column }, step = 1) {
    const size = this.kinds.length;
    /** @param {number} at */
    const counts = (at) => this.kinds[at] !== TONE.outside && this.isCounted(at);
    for (let moved = 1, from = line * this.width + column; moved <= size; moved++) {
      const at = (from + step * moved + size) % size;
      if (counts(at) && !(at % this.width && counts(at - 1)))
        return { line: Math.floor(at / this.width), column: at % this.width };
    }
    return null;
  }

  /** @param {Cell} cell */
  describe(cell) {
    const at = cell.line * this.width + cell.column;
    const row = this.placementAt(cell)?.row;
    const rank = this.ranks.findIndex(({ stop }) => cell.column < stop);
    const where = [
      h("b", row == null ? (this.kinds[at] ? "padding" : "past the end of the line") : `row ${row}`),
      row !== cell.line && fact("line", number(cell.line)),
      fact("position", number(cell.column)),
      rank >= 0 && fact("rank", String(rank)),
    ];
    /** @param {Tensor} tensor */
    const value = ({ role, name, values }) =>
      fact(
        name,
        String(values[at]),
        (role === "ids" || role === "labels") && values[at] >= 0 && [" ", quoted(this, values[at])],
      );
    return h(".vi-line", where, this.kinds[at] > 0 && this.tensors.map(value));
  }
}
