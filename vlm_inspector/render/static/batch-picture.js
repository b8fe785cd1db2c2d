// A batch as rows by positions: one canvas for each tensor, all looking at the same window of it.

import { Cells, TONES } from "./batch-cells.js";
import { BatchPainter, GUTTER, READABLE } from "./batch-painter.js";
import { fill, h, number } from "./dom.js";

/** @import { Cell, Tensor } from "./batch-cells.js" */
/** @typedef {{tensor: Tensor, canvas: HTMLCanvasElement}} Panel */

const WIDEST_CELL = 92;
const TALLEST_CELL = 24;
const PANEL_HEIGHT = 128;
const ZOOM_STEP = 2;

/** @type {(value: number, low: number, high: number) => number} */
const clamped = (value, low, high) => Math.max(low, Math.min(high, value));

export class BatchPicture {
  zoom = 0;
  left = 0;
  top = 0;
  /** @type {Cell | null} */
  cursor = null;
  /** @type {Cell | null} */
  hovered = null;
  /** @type {Panel[]} */
  shown = [];
  /** @type {number | null} */
  frame = null;
  /** @type {Cell | null} */
  described = null;
  /** @type {Cells | null} */
  describedIn = null;

  /**
   * `onRow(row)` is called when a row is clicked, or chosen with Enter.
   * @param {(row: number) => void} onRow
   */
  constructor(onRow) {
    this.onRow = onRow;
    /** @type {Cells} */
    this.cells = Cells.none();
    /** @type {(label: string, title: string, onclick: () => void) => HTMLElement} */
    const button = (label, title, onclick) =>
      h("button.vi-button", { type: "button", title, "aria-label": title, onclick }, label);
    /** @type {HTMLInputElement} */
    this.slider = h("input", {
      type: "range",
      min: 0,
      max: 1,
      step: 0.01,
      "aria-label": "Zoom",
      oninput: () => this.zoomTo(+this.slider.value),
    });
    this.window = h("span.vi-note", { "data-testid": "batch-window" });
    this.ruler = h("canvas.vi-batch-ruler");
    this.panels = h("div");
    this.surface = h(
      ".vi-batch-surface",
      { tabindex: 0, role: "application", "data-testid": "batch-picture" },
      this.ruler,
      this.panels,
    );
    this.surface.ariaLabel =
      "The batch. Arrow keys move, + and - zoom, 0 shows all, N finds the next label, Enter opens the row.";
    this.details = h(".vi-details", { "data-testid": "batch-details", "aria-live": "polite" });
    this.keys = Object.fromEntries(TONES.map((tone) => [tone, h(`i.vi-tone-${tone}`)]));
    /** @type {(tone: string, words: string) => HTMLElement} */
    const key = (tone, words) => h("span", this.keys[tone], words);
    const legend = [
      key("on", "text"),
      key("visual", "visual"),
      key("trained", "trained"),
      key("off", "ignored"),
      key("padding", "padding"),
      key("fault", "wrong"),
    ];
    const tools = h(
      ".vi-batch-tools.vi-push",
      button("Whole batch", "Show the whole batch", () => this.zoomTo(0)),
      this.slider,
      button("Tokens", "Zoom in to single tokens", () => this.showTokens()),
      button("Next label", "Go to the next trained stretch", () =>
        this.moveTo(this.cells.nextTrained(this.cursor ?? { line: 0, column: -1 })),
      ),
    );
    this.element = h(
      ".vi-card.vi-batch-picture",
      h(".vi-card-heading", h("h2", "Rows by positions"), this.window, tools),
      this.surface,
      h(".vi-legend", legend, h("span", { hidden: "" }, this.keys.other, this.keys.outside)),
      this.details,
    );
    this.listen();
  }

  /** @param {Cells} cells */
  draw(cells) {
    if (cells.lines !== this.cells.lines || cells.width !== this.cells.width)
      Object.assign(this, { zoom: 0, left: 0, top: 0, cursor: null });
    this.cells = cells;
    this.hovered = null;
    const axes = cells.tensors.filter(({ role }) => role === "positions");
    this.shown = cells.tensors
      .filter((tensor) => !axes.slice(1).includes(tensor))
      .map((tensor) => ({ tensor, canvas: h("canvas") }));
    /** @param {Panel} panel */
    const heading = (panel) => {
      if (panel.tensor !== axes[0] || axes.length < 2) return h("code", panel.tensor.name);
      /** @param {{target: HTMLSelectElement}} event */
      const onchange = ({ target }) => {
        panel.tensor = axes[target.selectedIndex];
        this.repaint();
      };
      return h(
        "select",
        { "aria-label": "Axis of the position ids", onchange },
        axes.map(({ name }) => h("option", name)),
      );
    };
    /** @type {Record<string, string>} */
    const missing = { mask: "attention mask", positions: "position ids" };
    const lacks = Object.keys(missing).filter((role) => !cells.tensors.some((tensor) => tensor.role === role));
    fill(
      this.panels,
      this.shown.map((panel) => h(".vi-batch-panel", heading(panel), panel.canvas)),
      lacks.length > 0 && h("p.vi-note", `This batch has no ${lacks.map((role) => missing[role]).join(" and no ")}.`),
    );
    this.paint();
  }

  /** The size of a cell and of the window, in pixels. Rows reach their full height by the time that words fit. */
  get scale() {
    const { lines, width } = this.cells;
    const across = Math.max(1, this.panels.clientWidth - GUTTER);
    const narrowest = Math.min(across / width, WIDEST_CELL);
    const wide = narrowest * (WIDEST_CELL / narrowest) ** this.zoom;
    const shortest =
      lines > PANEL_HEIGHT ? PANEL_HEIGHT / lines : Math.min(TALLEST_CELL, Math.floor(PANEL_HEIGHT / lines));
    const growth =
      narrowest >= READABLE ? this.zoom : Math.min(1, Math.log(wide / narrowest) / Math.log(READABLE / narrowest));
    return {
      across,
      down: Math.round(lines * shortest),
      narrowest,
      wide,
      tall: shortest * (TALLEST_CELL / shortest) ** growth,
    };
  }

  /**
   * The cell under `anchor`, in pixels of the window, stays where it is. By default that is the cursor's.
   * @param {number} zoom
   * @param {number[] | null} [anchor]
   */
  zoomTo(zoom, anchor) {
    const before = this.scale;
    const centre = this.cursor && [
      (this.cursor.column + 0.5 - this.left) * before.wide,
      (this.cursor.line + 0.5 - this.top) * before.tall,
    ];
    const [x, y] = anchor ?? (centre && centre[0] >= 0 && centre[0] <= before.across ? centre : [before.across / 2, 0]);
    this.zoom = clamped(zoom, 0, 1);
    const after = this.scale;
    this.left += x / before.wide - x / after.wide;
    this.top += y / before.tall - y / after.tall;
    this.repaint();
  }

  /**
   * @param {number} factor
   * @param {number[] | null} [anchor]
   */
  zoomBy(factor, anchor) {
    this.zoomTo(this.zoom + Math.log(factor) / (Math.log(WIDEST_CELL / this.scale.narrowest) || 1), anchor);
  }

  showTokens() {
    this.zoom = 1;
    const start = { line: 0, column: 0 };
    this.moveTo(this.cursor ?? this.cells.nextTrained(start) ?? start, true);
  }

  /**
   * Puts the cursor on a cell, and the window over it.
   * @param {Cell | null} cell
   * @param {boolean} [centred]
   */
  moveTo(cell, centred = false) {
    if (!cell) return;
    const { across, down, wide, tall } = this.scale;
    const [line, column] = [clamped(cell.line, 0, this.cells.lines - 1), clamped(cell.column, 0, this.cells.width - 1)];
    const isFar = column < this.left - 2 || column > this.left + across / wide + 2;
    this.left =
      centred || isFar ? column + 0.5 - across / wide / 2 : clamped(this.left, column + 1 - across / wide, column);
    this.top = clamped(this.top, line + 1 - down / tall, line);
    Object.assign(this, { cursor: { line, column }, hovered: null });
    this.repaint();
  }

  listen() {
    /** @type {HTMLElement["addEventListener"]} */
    const on = this.surface.addEventListener.bind(this.surface);
    /** @param {MouseEvent} event */
    const pointOf = ({ target, clientX, clientY }) => {
      const panel = this.shown.find(({ canvas }) => canvas === target);
      if (!panel) return null;
      const { left, top } = panel.canvas.getBoundingClientRect();
      return [Math.max(0, clientX - left - GUTTER), clientY - top];
    };
    /** @param {MouseEvent} event */
    const cellOf = (event) => {
      const [point, { wide, tall }] = [pointOf(event), this.scale];
      const cell = point && {
        line: Math.floor(this.top + point[1] / tall),
        column: Math.floor(this.left + point[0] / wide),
      };
      return cell && cell.line >= 0 && cell.line < this.cells.lines && cell.column < this.cells.width ? cell : null;
    };
    /** @type {{x: number, y: number, left: number, top: number, moved?: boolean} | null} */
    let grip = null;
    on("pointerdown", (event) => {
      grip = pointOf(event) && { x: event.clientX, y: event.clientY, left: this.left, top: this.top };
      if (grip && event.target instanceof Element) event.target.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      const [dx, dy] = grip && event.buttons ? [event.clientX - grip.x, event.clientY - grip.y] : [0, 0];
      if (grip) grip.moved ||= Math.hypot(dx, dy) > 4;
      if (event.buttons && grip?.moved) {
        Object.assign(this, { left: grip.left - dx / this.scale.wide, top: grip.top - dy / this.scale.tall });
      } else this.hovered = cellOf(event);
      this.repaint();
    });
    on("pointerleave", () => {
      this.hovered = null;
      this.repaint();
    });
    on("click", (event) => {
      if (grip?.moved || !cellOf(event)) return;
      this.moveTo(cellOf(event));
      this.openRow();
    });
    on("dblclick", (event) => pointOf(event) && this.zoomBy(ZOOM_STEP ** 3, pointOf(event)));
    on("wheel", (event) => this.wheel(event, pointOf(event)), { passive: false });
    on("keydown", (event) => event.target === this.surface && this.press(event));

    const redraw = () => this.cells.lines > 0 && this.repaint();
    new ResizeObserver(redraw).observe(this.panels);
    new MutationObserver(redraw).observe(document.body, { attributes: true }); // the theme
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  }

  /**
   * A plain turn of the wheel is left to scroll the page.
   * @param {WheelEvent} event
   * @param {number[] | null} point
   */
  wheel(event, point) {
    if (event.ctrlKey || event.metaKey) this.zoomBy(1.01 ** -clamped(event.deltaY, -60, 60), point);
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.left += (event.deltaX || event.deltaY) / this.scale.wide;
    else return;
    event.preventDefault();
    this.repaint();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { across, wide } = this.scale;
    const { line, column } = this.cursor ?? { line: Math.ceil(this.top), column: Math.ceil(this.left) };
    const [step, page] = [Math.ceil(4 / wide), Math.floor(across / wide)];
    /** @type {(lines: number, columns: number) => () => void} */
    const move = (lines, columns) => () => this.moveTo({ line: line + lines, column: column + columns });
    const action = {
      ArrowLeft: move(0, -step),
      ArrowRight: move(0, step),
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      PageUp: move(0, -page),
      PageDown: move(0, page),
      Home: move(0, -column),
      End: move(0, (this.cells.onLine.get(line)?.at(-1)?.stop ?? 1) - 1 - column),
      "+": () => this.zoomBy(ZOOM_STEP),
      "=": () => this.zoomBy(ZOOM_STEP),
      "-": () => this.zoomBy(1 / ZOOM_STEP),
      0: () => this.zoomTo(0),
      1: () => this.showTokens(),
      n: () => this.moveTo(this.cells.nextTrained({ line, column })),
      N: () => this.moveTo(this.cells.nextTrained({ line, column }, -1)),
      Enter: () => this.openRow(),
      Escape: () => {
        this.cursor = null;
        this.repaint();
      },
    }[event.key];
    if (!action) return;
    action();
    event.preventDefault();
  }

  openRow() {
    const placement =
      this.cursor && (this.cells.placementAt(this.cursor) ?? this.cells.onLine.get(this.cursor.line)?.at(-1));
    if (placement) this.onRow(placement.row);
  }

  repaint() {
    this.keepInside();
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  keepInside() {
    const { across, down, wide, tall } = this.scale;
    this.left = clamped(this.left, 0, this.cells.width - across / wide);
    this.top = clamped(this.top, 0, this.cells.lines - down / tall);
  }

  paint() {
    if (!this.panels.clientWidth) return;
    this.keepInside();
    const { cells, left, top, scale } = this;
    const marked = this.hovered ?? this.cursor;
    const painter = new BatchPainter(cells, { left, top, ...scale }, this.keys, marked);
    painter.ruler(this.ruler);
    for (const { canvas, tensor } of this.shown) painter.panel(canvas, tensor);
    this.slider.value = String(this.zoom);
    fill(this.window, `${number(painter.first)}–${number(painter.last - 1)} of ${number(cells.width)}`);
    const hint = "Point at a cell, or click to open its row. Drag to move; double-click, pinch or press + to zoom.";
    if (marked !== this.described || cells !== this.describedIn)
      fill(this.details, marked ? cells.describe(marked) : hint);
    this.described = marked;
    this.describedIn = cells;
  }
}
