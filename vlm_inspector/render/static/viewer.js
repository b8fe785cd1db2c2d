// The viewer: one row's summary, findings, pictures and tokens, linked. The same in the app, a notebook and a file.

import { BatchView } from "./batch.js";
import { describeNothing, describeTile, describeTokens } from "./details.js";
import { counted, fill, h, patch, scrollWithin } from "./dom.js";
import { rowFindings } from "./findings.js";
import { MarkLayers } from "./marks.js";
import { PicturePane, pictureKey } from "./pictures.js";
import { HAIR, Sequence, totalOf } from "./sequence.js";
import { countsTable, legend, summaryLine } from "./summary.js";
import { TokenPane } from "./tokens.js";

/** @import { Child } from "./dom.js" */
/** @import { Options } from "./findings.js" */
/** @import { DrawnMark } from "./marks.js" */
/** @import { Area, Finding, RowPayload, SavedRows } from "./payloads.js" */
/** @import { LoadPictures, Tile } from "./pictures.js" */
/** @import { Stretch } from "./sequence.js" */
/** @import { Token } from "./tokens.js" */
/** @typedef {{target?: Token | Tile | DrawnMark, stretches: Stretch[], areas: Area[], words: Child}} Selection */

const MOVING_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];

/** @param {Event} event */
const pointedAt = ({ target }) =>
  /** @type {Token | Tile | null} */ (target instanceof Element ? target.closest(".vi-token, .vi-tile") : null);

/** @param {Event} event */
const markAt = ({ target }) =>
  /** @type {DrawnMark | null} */ (target instanceof Element ? target.closest(".vi-shape") : null);

export class Viewer {
  /** @type {RowPayload | null} */
  row = null;
  /** @type {Sequence | null} */
  sequence = null;
  /** @type {Selection | null} */
  pinned = null;
  /** @type {Selection | null | undefined} */
  shown;
  findingsDrawn = "";

  /**
   * `onRemedy(options)`, if given, turns each remedy into a button.
   * @param {Element} element
   * @param {{loadPictures: LoadPictures, onRemedy?: ((options: Options) => unknown) | null}} handlers
   */
  constructor(element, { loadPictures, onRemedy }) {
    this.tokens = new TokenPane();
    this.marks = new MarkLayers(() => this.pin(null));
    this.pictures = new PicturePane(loadPictures, this.marks);
    this.actions = { locate: (/** @type {Finding} */ finding) => this.locate(finding), remedy: onRemedy };
    this.summary = h(".vi-summary", { "data-testid": "summary", role: "status" });
    this.findings = h(".vi-card.vi-findings-card", { "data-testid": "findings" });
    this.legend = h(".vi-legend.vi-push");
    this.details = h(".vi-details", { "data-testid": "details", "aria-live": "polite" });
    this.counts = h(".vi-card.vi-counts", { tabindex: 0, role: "group", "aria-label": "Placeholder counts" });
    /** @type {HTMLInputElement} */
    const exact = h("input", { type: "checkbox", role: "switch", onchange: () => this.showExact(exact.checked) });
    /** @type {(title: string, tools: Child, ...body: Child[]) => HTMLElement} */
    const card = (title, tools, ...body) => h(".vi-card.vi-pane", h(".vi-card-heading", h("h2", title), tools), body);
    this.panes = h(
      ".vi-panes",
      card(
        "Slicing grid",
        h("label.vi-switch.vi-push", exact, "Model's resolution"),
        this.marks.element,
        this.pictures.element,
      ),
      card("Token mask", this.legend, this.tokens.element, this.details),
    );
    this.listen();
    fill(element, h(".vi-viewer", this.summary, this.findings, this.panes, this.counts));
  }

  /** @param {RowPayload} row */
  draw(row) {
    this.row = row;
    this.sequence = row.encoding && new Sequence(row.encoding, row.findings);
    this.tokens.draw(row, this.sequence);
    this.marks.draw(row.marks);
    this.pictures.draw(row, this.sequence);
    patch(this.summary, summaryLine(row));
    this.drawFindings(row);
    patch(this.legend, legend(row, this.sequence));
    patch(this.counts, countsTable(row));
    this.details.classList.toggle("vi-tall", Boolean(row.overlay));
    this.pin(null);
  }

  /** @param {Pick<RowPayload, "findings" | "recipeFindings">} row */
  drawFindings({ findings, recipeFindings }) {
    const signature = JSON.stringify([findings, recipeFindings]);
    if (signature === this.findingsDrawn) return;
    this.findingsDrawn = signature;
    const opened = [...this.findings.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
    fill(this.findings, rowFindings({ findings, recipeFindings }, this.actions));
    for (const details of this.findings.querySelectorAll("details"))
      details.open = opened.includes(details.children[0].textContent);
  }

  /** @param {boolean} exact */
  showExact(exact) {
    this.pictures.exact = exact;
    if (this.row) this.pictures.draw(this.row, this.sequence);
  }

  listen() {
    /** @type {<K extends keyof HTMLElementEventMap>(type: K, handle: (target: Token | Tile | null, event: HTMLElementEventMap[K]) => void) => void} */
    const on = (type, handle) => this.panes.addEventListener(type, (event) => handle(pointedAt(event), event));
    on("pointermove", (target, event) =>
      target ? this.pointAt(target, event) : this.show(this.ofMark(markAt(event)) ?? this.pinned),
    );
    on("pointerleave", () => this.show(this.pinned));
    on("focusin", (target, event) => (target ? this.pointAt(target) : this.revealMark(markAt(event))));
    on("click", (target, event) => (target ? this.choose(target) : this.chooseMark(markAt(event))));
    on("keydown", (target, event) => this.press(target, event));
  }

  /**
   * @param {DrawnMark | null} target
   * @returns {Selection | null}
   */
  ofMark(target) {
    if (!target) return null;
    if (this.shown?.target === target) return this.shown;
    const { mark } = target;
    return { target, stretches: mark.tokens ? [mark.tokens] : [], areas: [], words: this.marks.describe(mark) };
  }

  /** @param {DrawnMark | null} target */
  revealMark(target) {
    if (target?.mark.tokens) this.revealToken(target.mark.tokens[0]);
    if (target) this.show(this.ofMark(target));
  }

  /** @param {DrawnMark | null} target */
  chooseMark(target) {
    if (target) this.pin(this.pinned?.target === target ? null : this.ofMark(target));
  }

  /**
   * @param {Token | Tile} target
   * @param {MouseEvent} [pointer]
   */
  pointAt(target, pointer) {
    const isNew = this.shown?.target !== target;
    this.show(this.selection(target, pointer));
    if (isNew && !("place" in target)) this.pictures.revealLit();
  }

  /**
   * What lights up, and what is said, for a token, a fold or a tile.
   * @param {Token | Tile} target
   * @param {MouseEvent} [pointer]
   * @returns {Selection | null}
   */
  selection(target, pointer) {
    const { row, sequence } = this;
    if (!row || !sequence) return null;
    if (!("place" in target)) {
      const { start, stop } = target;
      if (this.shown?.target === target) return this.shown;
      const words = describeTokens(row, sequence, start, stop);
      return { target, stretches: [[start, stop]], areas: sequence.areasOf(start, stop), words };
    }
    const stretches = this.shown?.target === target ? this.shown.stretches : sequence.seeing(target.place, target.box);
    const position = pointer && this.positionUnder(target, pointer);
    const cells = position == null ? [] : sequence.areasOf(position, position + 1);
    const areas = [
      { ...target.place, box: target.box },
      ...cells.filter(({ box }) => String(box) !== String(target.box)),
    ];
    return { target, stretches, areas, words: describeTile(target, stretches, position) };
  }

  /**
   * @param {Tile} tile
   * @param {MouseEvent} pointer
   */
  positionUnder(tile, { clientX, clientY }) {
    const { left, top, width, height } = (tile.parentElement ?? tile).getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height];
    const found = this.sequence?.seeing(tile.place, [x, y, x + 10 * HAIR, y + 10 * HAIR]) ?? [];
    return totalOf(found) === 1 ? found[0][0] : null;
  }

  /** @param {Selection | null} selection */
  show(selection) {
    if (selection === this.shown) return;
    this.shown = selection;
    this.tokens.light(selection?.stretches ?? []);
    this.pictures.light(selection?.areas ?? [], selection?.stretches);
    patch(this.details, selection?.words ?? describeNothing(this.sequence));
  }

  /** @param {Selection | null} selection */
  pin(selection) {
    this.pinned = selection;
    this.shown = undefined;
    this.show(selection);
  }

  /** @param {Token | Tile} target */
  choose(target) {
    if ("start" in target && target.fold) this.tokens.toggle(target);
    if (this.pinned?.target === target) return this.pin(null);
    this.shown = null;
    const selection = this.selection(target);
    if (!selection) return;
    const isTile = "place" in target;
    if (isTile && selection.stretches.length) this.revealToken(selection.stretches[0][0]);
    if (!isTile) this.focus(target);
    this.pin(selection);
    if (!isTile) this.pictures.revealLit();
  }

  /** @param {number} position */
  revealToken(position) {
    const token = this.tokens.elementAt(position);
    if (token) scrollWithin(this.tokens.element, token);
    return token;
  }

  /** @param {HTMLElement} element */
  focus(element) {
    if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
    element.focus();
  }

  /**
   * @param {Token | Tile | null} target
   * @param {KeyboardEvent} event
   */
  press(target, event) {
    const inTokens = this.sequence && this.tokens.element.contains(/** @type {Node} */ (event.target));
    if (event.key === "Escape") return this.pin(null);
    if (inTokens && target && ["Enter", " "].includes(event.key)) this.choose(target);
    else if (MOVING_KEYS.includes(event.key) && (inTokens || target)) {
      const { key } = event;
      const next = target && "place" in target ? neighbourTile(target, key) : this.tokens.neighbour(target, key);
      if (next) this.focus(next);
    } else return;
    event.preventDefault();
  }

  /** @param {Finding} finding */
  locate(finding) {
    const turn = this.sequence?.spans
      .filter((span) => span.turn === finding.turn)
      .map(/** @returns {Stretch} */ ({ start, stop }) => [start, stop]);
    const stretches = finding.positions?.toSorted((a, b) => a[0] - b[0]) ?? turn ?? [];
    const medium = finding.media != null && this.pictures.reveal(finding.media);
    const token = stretches.length > 0 && this.revealToken(stretches[0][0]);
    if (medium) medium.animate({ background: ["var(--vi-finding-fill)", "transparent"] }, 1500);
    (token || medium || null)?.closest(".vi-pane")?.scrollIntoView({ block: "nearest" });
    if (token && this.row && this.sequence)
      this.pin({ stretches, areas: [], words: describeTokens(this.row, this.sequence, token.start, token.stop) });
  }
}

/**
 * @param {Tile} tile
 * @param {string} key
 */
function neighbourTile(tile, key) {
  const tiles = /** @type {HTMLElement[]} */ ([...(tile.parentElement?.querySelectorAll(".vi-tile") ?? [])]);
  const at = tiles.indexOf(tile);
  /** @type {Record<string, number>} */
  const steps = {
    ArrowLeft: -1,
    ArrowRight: 1,
    ArrowUp: -tile.columns,
    ArrowDown: tile.columns,
    Home: -at,
    End: tiles.length - 1 - at,
  };
  return tiles[at + steps[key]];
}

/**
 * Rows whose pictures are embedded, with a menu to pick one.
 * @param {Element} element
 * @param {SavedRows} saved
 */
export function drawReport(element, { rows, numbers, total, pictures, batch }) {
  if (!rows.length) return fill(element, h("p.vi-empty", "There are no rows."));
  const body = h("div");
  /** @type {LoadPictures} */
  const loadPictures = async (index, frames, size) =>
    frames.map((frame) => pictures[pictureKey((viewer.row ?? rows[0]).media[index], frame, size)]);
  const viewer = new Viewer(body, { loadPictures });
  const choices = rows.map((row, index) => {
    const codes = row.findings
      .filter(({ severity, caused_by }) => severity !== "note" && !caused_by)
      .map(({ code }) => code);
    return h("option", `Row ${numbers[index]}${codes.length ? `: ${[...new Set(codes)].join(", ")}` : ""}`);
  });
  /** @param {number} row */
  const showRow = (row) => {
    if (!rows[row]) return;
    menu.selectedIndex = row;
    viewer.draw(rows[row]);
  };
  const batchPart = batch && h("div");
  const batchView = batchPart && new BatchView(batchPart, { onRow: showRow });
  const onchange = () => {
    showRow(menu.selectedIndex);
    batchView?.select(menu.selectedIndex);
  };
  const menu = h("select.vi-input", { "aria-label": "Row", onchange }, choices);
  body.classList.toggle("vi-tokens-only", Boolean(batch?.reading));
  const { name, model, trainer } = rows[0].recipe;
  const count = rows.length < total ? `the first ${rows.length} of ${counted(total, "row")}` : counted(total, "row");
  fill(
    element,
    h(".vi-report-heading", h("h1", model), `${trainer} · ${name}`, total > 1 && [h("span.vi-push", count), menu]),
    batchPart,
    body,
  );
  if (batch) batchView?.draw(batch);
  showRow(0);
}
