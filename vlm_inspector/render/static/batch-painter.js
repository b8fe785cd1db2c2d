// Paints one frame of the batch picture. The colours are those of the legend's keys, so they follow the theme.

import { SHADES, TONE, TONES } from "./batch-cells.js";
import { number, range } from "./dom.js";
import { HAIR } from "./sequence.js";

/** @import { Cell, Cells, Tensor } from "./batch-cells.js" */
/** @typedef {Record<"left" | "top" | "across" | "down" | "wide" | "tall", number>} Viewport */

export const GUTTER = 26;
export const READABLE = 26; // the narrowest cell that gets a word
const RULER_HEIGHT = 20;
const RANKS_HEIGHT = 22;
const TICK_SPACING = 80;

export class BatchPainter {
  /**
   * @param {Cells} cells
   * @param {Viewport} viewport
   * @param {Record<string, Element>} keys
   * @param {Cell | null} marked
   */
  constructor(cells, viewport, keys, marked) {
    this.cells = cells;
    this.marked = marked;
    this.left = viewport.left;
    this.top = viewport.top;
    this.across = viewport.across;
    this.down = viewport.down;
    this.wide = viewport.wide;
    this.tall = viewport.tall;
    this.first = Math.floor(this.left + HAIR);
    this.last = Math.min(cells.width, Math.ceil(this.left + this.across / this.wide - HAIR));
    this.styles = TONES.map((tone) => getComputedStyle(keys[tone]));
    const { color, fontFamily, outlineColor } = this.styles[TONE.outside];
    this.ink = color;
    this.muted = outlineColor;
    this.font = fontFamily;
    /** @type {CanvasPattern | string} */
    this.hatch = color;
  }

  /** @param {number} column */
  x(column) {
    return GUTTER + (column - this.left) * this.wide;
  }

  /** @param {number} line */
  y(line) {
    return (line - this.top) * this.tall;
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} height
   */
  start(canvas, height) {
    const [width, ratio] = [GUTTER + this.across, devicePixelRatio];
    Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(ratio, ratio);
    return Object.assign(context, { textBaseline: "middle", font: `11px ${this.font}` });
  }

  /** @param {HTMLCanvasElement} canvas */
  ruler(canvas) {
    const { ranks } = this.cells;
    const above = ranks.length ? RANKS_HEIGHT : 0;
    const context = this.start(canvas, above + RULER_HEIGHT);
    ranks.forEach(({ start, stop, trained }, rank) => {
      const [from, to] = [Math.max(GUTTER, this.x(start)), Math.min(GUTTER + this.across, this.x(stop))];
      if (to <= from) return;
      context.fillStyle = this.styles[trained ? TONE.off : TONE.fault].backgroundColor;
      context.fillRect(from, 0, Math.max(1, to - from - 2), above - 3);
      context.fillStyle = this.ink;
      const words = [`rank ${rank}: ${number(trained)} trained`, `${rank}: ${number(trained)}`];
      context.fillText(words.find((each) => context.measureText(each).width < to - from - 10) ?? "", from + 5, 10);
    });
    const least = Math.max(1, TICK_SPACING / this.wide);
    const step =
      [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least) ??
      least;
    context.fillStyle = this.muted;
    for (let column = Math.ceil(this.left / step) * step; column < this.last; column += step) {
      context.fillRect(Math.round(this.x(column)), above + 4, 1, RULER_HEIGHT - 6);
      const fits = this.x(column) + 4 + context.measureText(number(column)).width < GUTTER + this.across;
      if (fits) context.fillText(number(column), this.x(column) + 4, above + RULER_HEIGHT / 2);
    }
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Tensor} tensor
   */
  panel(canvas, tensor) {
    const context = this.start(canvas, this.down);
    const [from, to] = [Math.floor(this.top), Math.min(this.cells.lines, Math.ceil(this.top + this.down / this.tall))];
    const lines = range(to - from).map((step) => from + step);
    this.lineNumbers(context, lines);
    context.beginPath();
    context.rect(GUTTER, 0, this.across, this.down);
    context.clip();
    this.hatch = this.hatching(context);
    const tones = this.cells.tones(tensor);
    for (const line of lines) {
      if (this.wide >= READABLE) this.words(context, tensor, tones, line);
      else this.bars(context, tones, line);
    }
    this.borders(context, lines);
    this.mark(context);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} lines
   */
  lineNumbers(context, lines) {
    const every = [1, 2, 4, 8, 16, 32, 64, 128, 256].find((count) => count * this.tall >= 14) ?? Infinity;
    Object.assign(context, { fillStyle: this.muted, textAlign: "right" });
    for (const line of lines) {
      const y = this.y(line) + Math.max(6, this.tall / 2);
      const name = this.cells.boundaries.length ? line : (this.cells.onLine.get(line)?.[0].row ?? "");
      if (line % every === 0 && y >= 5 && y <= this.down - 4) context.fillText(String(name), GUTTER - 5, y);
    }
    context.textAlign = "center";
  }

  /** @param {CanvasRenderingContext2D} context */
  hatching(context) {
    const tile = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(6, 6).getContext("2d"));
    tile.fillStyle = this.styles[TONE.padding].color;
    for (let at = 0; at < 6; at++) tile.fillRect(at, 5 - at, 1, 1);
    return context.createPattern(tile.canvas, "repeat") ?? tile.fillStyle;
  }

  /**
   * Far off, a tone is a key's line colour, which is strong; near, it is its fill, on which words can be read.
   * @param {CanvasRenderingContext2D} context
   * @param {number} tone
   * @param {number} x
   * @param {number} line
   * @param {number} width
   */
  cell(context, tone, x, line, width) {
    const isShade = tone >= TONES.length;
    const isNear = this.wide >= READABLE;
    const style = this.styles[isShade ? TONE.outside : tone];
    const [y, height] = [
      Math.round(this.y(line)),
      Math.max(1, Math.round(this.y(line + 1)) - Math.round(this.y(line)) - Number(this.tall >= 5)),
    ];
    const depth = (tone - TONES.length) / SHADES;
    context.globalAlpha = isShade ? 0.08 + depth * (isNear ? 0.1 : 0.55) : isNear && tone === TONE.padding ? 0.5 : 1;
    context.fillStyle = tone === TONE.padding ? this.hatch : isNear && !isShade ? style.backgroundColor : style.color;
    context.fillRect(x, y, width, height);
    context.globalAlpha = 1;
    if (isNear && (tone === TONE.trained || tone === TONE.fault)) {
      context.fillStyle = style.color;
      context.fillRect(x, y + height - 3, width, 3);
    }
  }

  /**
   * A bar for each stretch of one tone, found pixel by pixel.
   * @param {CanvasRenderingContext2D} context
   * @param {Uint8Array} tones
   * @param {number} line
   */
  bars(context, tones, line) {
    const offset = line * this.cells.width;
    const cellsAPixel = Math.max(1, 1 / this.wide);
    const gap = this.wide >= 6 ? 1 : 0;
    let [barStart, barTone] = [this.first, -1];
    /** @param {number} stop */
    const finish = (stop) => {
      const x = Math.floor(this.x(barStart));
      if (barTone > 0) this.cell(context, barTone, x, line, Math.max(1, Math.floor(this.x(stop)) - x - gap));
    };
    for (let edge = this.first; edge < this.last; edge += cellsAPixel) {
      const [low, high] = [Math.floor(edge), Math.min(this.last, Math.floor(edge + cellsAPixel))];
      let tone = 0;
      for (let at = offset + low; at < offset + high; at++) if (tones[at] > tone) tone = tones[at];
      if (tone === barTone && !gap) continue;
      finish(edge);
      [barStart, barTone] = [edge, tone];
    }
    finish(this.last);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Tensor} tensor
   * @param {Uint8Array} tones
   * @param {number} line
   */
  words(context, tensor, tones, line) {
    const room = Math.floor((this.wide - 4) / context.measureText("0").width);
    for (let column = this.first; column < this.last; column++) {
      const at = line * this.cells.width + column;
      if (!tones[at]) continue;
      const x = Math.round(this.x(column));
      this.cell(context, tones[at], x, line, Math.round(this.x(column + 1)) - x - 1);
      if (this.tall < 12) continue;
      const word = [...this.cells.word(tensor, at)];
      context.fillStyle = tones[at] === TONE.off || tones[at] === TONE.padding ? this.muted : this.ink;
      context.fillText(
        word.length > room ? `${word.slice(0, room - 1).join("")}…` : word.join(""),
        x + this.wide / 2,
        this.y(line + 0.48),
        this.wide - 3,
      );
    }
  }

  /**
   * Solid where packed rows meet, and dashed where ranks do.
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} lines
   */
  borders(context, lines) {
    context.fillStyle = this.ink;
    for (const line of lines) {
      for (const edge of this.cells.boundaries[line] ?? [])
        context.fillRect(Math.round(this.x(edge)) - 1, this.y(line), 2, this.tall);
    }
    for (const { start } of this.cells.ranks.slice(1)) {
      for (let y = 0; y < this.down; y += 7) context.fillRect(Math.round(this.x(start)) - 1, y, 1, 4);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  mark(context) {
    if (!this.marked) return;
    const [width, height] = [Math.max(4, this.wide - 1), Math.max(4, this.tall - 1)];
    Object.assign(context, { strokeStyle: this.ink, lineWidth: 1.5 });
    context.strokeRect(
      this.x(this.marked.column + 0.5) - width / 2 - 0.5,
      this.y(this.marked.line + 0.5) - height / 2,
      width,
      height - 1,
    );
  }
}
