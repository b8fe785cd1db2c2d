// The viewer: one row's summary, findings, pictures and tokens, linked. The same in the app, a notebook and a file.

import { BatchView } from "./batch.js";
import { describeNothing, describeTile, describeTokens } from "./details.js";
import { counted, fill, h, patch, scrollWithin } from "./dom.js";
import { rowFindings } from "./findings.js";
import { PicturePane, pictureKey } from "./pictures.js";
import { HAIR, Sequence, totalOf } from "./sequence.js";
import { countsTable, legend, summaryLine } from "./summary.js";
import { TokenPane } from "./tokens.js";

const MOVING_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];

export class Viewer {
  /**
   * `loadPictures(mediaIndex, frames, size, look)` resolves to a URL for each frame; a null size means a screen preview.
   * `onRemedy(options)`, if given, turns each remedy into a button.
   */
  constructor(element, { loadPictures, onRemedy }) {
    this.tokens = new TokenPane();
    this.pictures = new PicturePane(loadPictures);
    this.actions = { locate: (finding) => this.locate(finding), remedy: onRemedy };
    this.summary = h(".vi-summary", { "data-testid": "summary", role: "status" });
    this.findings = h(".vi-card.vi-findings-card", { "data-testid": "findings" });
    this.legend = h(".vi-legend.vi-push");
    this.details = h(".vi-details", { "data-testid": "details", "aria-live": "polite" });
    this.counts = h(".vi-card.vi-counts", { tabindex: 0, role: "group", "aria-label": "Placeholder counts" });
    const exact = h("input", { type: "checkbox", role: "switch", onchange: () => this.showExact(exact.checked) });
    const card = (title, tools, ...body) => h(".vi-card.vi-pane", h(".vi-card-heading", h("h2", title), tools), body);
    this.panes = h(
      ".vi-panes",
      card("Slicing grid", h("label.vi-switch.vi-push", exact, "Model's resolution"), this.pictures.element),
      card("Token mask", this.legend, this.tokens.element, this.details),
    );
    this.listen();
    fill(element, h(".vi-viewer", this.summary, this.findings, this.panes, this.counts));
  }

  /** Takes what `render.payload.row_payload` makes. */
  draw(row) {
    this.row = row;
    this.sequence = row.encoding && new Sequence(row.encoding, row.findings);
    this.tokens.draw(row, this.sequence);
    this.pictures.draw(row, this.sequence);
    patch(this.summary, summaryLine(row));
    this.drawFindings(row);
    patch(this.legend, legend(row, this.sequence));
    patch(this.counts, countsTable(row));
    this.details.classList.toggle("vi-tall", Boolean(row.overlay));
    this.pin(null);
  }

  drawFindings({ findings, recipeFindings }) {
    const signature = JSON.stringify([findings, recipeFindings]);
    if (signature === this.findingsDrawn) return;
    this.findingsDrawn = signature;
    const opened = [...this.findings.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
    fill(this.findings, rowFindings({ findings, recipeFindings }, this.actions));
    for (const summary of this.findings.querySelectorAll("summary"))
      summary.parentElement.open = opened.includes(summary.textContent);
  }

  showExact(exact) {
    this.pictures.exact = exact;
    this.pictures.draw(this.row, this.sequence);
  }

  listen() {
    const on = (type, handle) =>
      this.panes.addEventListener(type, (event) => handle(event.target.closest(".vi-token, .vi-tile"), event));
    on("pointermove", (target, event) => this.show(target ? this.selection(target, event) : this.pinned));
    on("pointerleave", () => this.show(this.pinned));
    on("focusin", (target) => target && this.show(this.selection(target)));
    on("click", (target) => target && this.choose(target));
    on("keydown", (target, event) => this.press(target, event));
  }

  /** What lights up, and what is said, for a token, a fold or a tile. */
  selection(target, pointer) {
    if (!target.place) {
      const { start, stop } = target;
      if (this.shown?.target === target) return this.shown;
      const words = describeTokens(this.row, this.sequence, start, stop);
      return { target, stretches: [[start, stop]], areas: this.sequence.areasOf(start, stop), words };
    }
    const stretches =
      this.shown?.target === target ? this.shown.stretches : this.sequence.seeing(target.place, target.box);
    const position = pointer && this.positionUnder(target, pointer);
    const cells = position == null ? [] : this.sequence.areasOf(position, position + 1);
    const areas = [
      { ...target.place, box: target.box },
      ...cells.filter(({ box }) => String(box) !== String(target.box)),
    ];
    return { target, stretches, areas, words: describeTile(target, stretches, position) };
  }

  positionUnder(tile, { clientX, clientY }) {
    const { left, top, width, height } = tile.parentElement.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height];
    const found = this.sequence.seeing(tile.place, [x, y, x + 10 * HAIR, y + 10 * HAIR]);
    return totalOf(found) === 1 ? found[0][0] : null;
  }

  show(selection) {
    if (selection === this.shown) return;
    this.shown = selection;
    this.tokens.light(selection?.stretches ?? []);
    this.pictures.light(selection?.areas ?? []);
    patch(this.details, selection?.words ?? describeNothing(this.sequence));
  }

  pin(selection) {
    this.pinned = selection;
    this.shown = undefined;
    this.show(selection);
  }

  choose(target) {
    if (target.fold) this.tokens.toggle(target);
    if (this.pinned?.target === target) return this.pin(null);
    this.shown = null;
    const selection = this.selection(target);
    if (target.place && selection.stretches.length) this.revealToken(selection.stretches[0][0]);
    else if (!target.place && selection.areas.length)
      this.pictures.reveal(selection.areas[0].media, selection.areas[0].frame);
    if (!target.place) this.focus(target);
    this.pin(selection);
  }

  revealToken(position) {
    const token = this.tokens.elementAt(position);
    if (token) scrollWithin(this.tokens.element, token);
    return token;
  }

  focus(element) {
    if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
    element.focus();
  }

  press(target, event) {
    const inTokens = this.sequence && this.tokens.element.contains(event.target);
    if (event.key === "Escape") return this.pin(null);
    if (inTokens && target && ["Enter", " "].includes(event.key)) this.choose(target);
    else if (MOVING_KEYS.includes(event.key) && (inTokens || target)) {
      const next = inTokens ? this.tokens.neighbour(target, event.key) : neighbourTile(target, event.key);
      if (next) this.focus(next);
    } else return;
    event.preventDefault();
  }

  locate(finding) {
    const turn = this.sequence?.spans
      .filter((span) => span.turn === finding.turn)
      .map(({ start, stop }) => [start, stop]);
    const stretches = finding.positions?.toSorted((a, b) => a[0] - b[0]) ?? turn ?? [];
    const medium = finding.media != null && this.pictures.reveal(finding.media);
    const token = stretches.length > 0 && this.revealToken(stretches[0][0]);
    if (medium) medium.animate({ background: ["var(--vi-finding-fill)", "transparent"] }, 1500);
    (token || medium || null)?.closest(".vi-pane").scrollIntoView({ block: "nearest" });
    if (token)
      this.pin({ stretches, areas: [], words: describeTokens(this.row, this.sequence, token.start, token.stop) });
  }
}

function neighbourTile(tile, key) {
  const tiles = [...tile.parentElement.querySelectorAll(".vi-tile")];
  const at = tiles.indexOf(tile);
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

/** Rows whose pictures are embedded, with a menu to pick one. */
export function drawReport(element, { rows, numbers, total, pictures, batch }) {
  if (!rows.length) return fill(element, h("p.vi-empty", "There are no rows."));
  const body = h("div");
  const loadPictures = async (index, frames, size) =>
    frames.map((frame) => pictures[pictureKey(viewer.row.media[index], frame, size)]);
  const viewer = new Viewer(body, { loadPictures });
  const choices = rows.map((row, index) => {
    const codes = row.findings
      .filter(({ severity, caused_by }) => severity !== "note" && !caused_by)
      .map(({ code }) => code);
    return h("option", `Row ${numbers[index]}${codes.length ? `: ${[...new Set(codes)].join(", ")}` : ""}`);
  });
  const showRow = (row) => rows[row] && viewer.draw(rows[(menu.selectedIndex = row)]);
  const batchPart = batch && h("div");
  const batchView = batch && new BatchView(batchPart, { onRow: showRow });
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
  batchView?.draw(batch);
  showRow(0);
}
