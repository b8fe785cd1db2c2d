// The Batch tab. It redraws on every change, while it is on show.

import { BatchView } from "../../../render/static/batch.js";
import { diffView } from "../../../render/static/diff.js";
import { fill, h } from "../../../render/static/dom.js";
import { Viewer } from "../../../render/static/viewer.js";
import { app, openInInspect } from "../../static/app.js";
import { latestOnly, messageOf, pictureLoader, toJson } from "../../static/calls.js";
import { alertBox, button, heading } from "../../static/controls.js";
import { onFiles, save } from "../../static/files.js";
import { BatchInputs } from "./inputs.js";
import { batchDump, pickedRow } from "./slots.js";

/** @import { View } from "../../static/calls.js" */
/** @import { BatchApi, BatchData, BatchRequest, DumpDiff, EditorSample } from "../../static/payloads.js" */

/** @typedef {View<BatchApi, BatchData>} BatchTabView */

/** @param {BatchTabView} view */
export function mountBatch(view) {
  const tab = new BatchTab(view);
  fill(view.root, h(".vi-inspect", h(".vi-side", tab.inputs.cards, tab.setups()), tab.main));
  app.subscribe((_, source) => tab.catchUp(source));
  new ResizeObserver(() => tab.catchUp()).observe(view.root); // a hidden tab has no size
  onFiles(view.root, (files) => tab.inputs.add(files));
}

class BatchTab {
  /** @type {EditorSample | null} The sample in the viewer, unless that shows a dump's row. */
  drawn = null;
  /** The last request for a batch, as JSON. */
  asked = "";
  /** @type {BatchRequest | null} That of the batch on show. */
  request = null;

  alert = alertBox("batch-error");
  batchPart = h("div");
  rowPart = h("div", { "data-testid": "batch-row" });
  rowTitle = h("h2");
  diffPart = h(".vi-card.vi-batch-diff", { "data-testid": "batch-diff" });
  inInspect = button("Open in Inspect", () => this.drawn && openInInspect({ draft: this.drawn }, "opening the row"));
  rowHeading = h(
    ".vi-batch-row-heading",
    this.rowTitle,
    this.inInspect,
    button("Save as HTML", () => this.save()),
  );
  stage = h(".vi-batch-stage", { hidden: "" }, this.batchPart, this.rowHeading, this.diffPart, this.rowPart);
  main = h(".vi-main", this.alert, this.stage);

  /** @param {BatchTabView} view */
  constructor(view) {
    this.view = view;
    this.redraw = latestOnly(this.drawBatch.bind(this));
    this.showRow = latestOnly(this.drawRow.bind(this));
    this.inputs = new BatchInputs(
      view,
      () => this.refresh(),
      (message) => {
        fill(this.alert, message);
        this.stage.inert = !this.inputs.draft;
        this.asked = "";
      },
    );
    this.batchView = new BatchView(this.batchPart, {
      onRow: (row) => {
        app.set(pickedRow.to(row));
        this.showRow(row);
      },
    });
    this.viewer = new Viewer(this.rowPart, {
      loadPictures: pictureLoader(view.api, () => this.drawn),
      onRemedy: (options) => app.setOptions(options),
    });
  }

  setups() {
    const buttons = this.view.data.setups.map(([title, recipe, options]) =>
      button(title, () => app.step("the example", { recipe, options, ...batchDump.to(null) })),
    );
    return h(".vi-card.vi-batch-setups", heading("Examples"), h(".vi-faults", buttons));
  }

  /** @param {unknown} [source] of the change */
  catchUp(source) {
    if (!this.view.root.checkVisibility()) return;
    this.inputs.follow(source);
    this.refresh();
  }

  refresh() {
    if (!this.inputs.draft) return;
    const { recipe, options } = app.state;
    const request = {
      current: { recipe, options, draft: { ...this.inputs.draft, row: 0 }, found: [] },
      dump: batchDump.value,
    };
    const text = toJson(request);
    if (text === this.asked) return;
    this.asked = text;
    this.redraw(request);
  }

  /** @param {BatchRequest} request */
  async drawBatch(request) {
    this.main.ariaBusy = "true";
    try {
      const batch = await this.view.api.batch(request);
      this.request = request;
      const picked = pickedRow.value < batch.rows.length ? pickedRow.value : 0;
      this.stage.hidden = false;
      await this.batchView.draw(batch, picked);
      fill(this.alert);
      await this.showRow(picked);
    } catch (error) {
      fill(this.alert, messageOf(error));
    }
    // What is left on show belongs to an earlier input.
    this.stage.inert = this.alert.hasChildNodes();
    this.main.ariaBusy = "false";
  }

  /** @param {number} index */
  async drawRow(index) {
    if (!this.request) return;
    const { current, dump } = this.request;
    const request = { current: { ...current, draft: { ...current.draft, row: index } }, dump };
    try {
      const { row, against } = await this.view.api.row(request);
      this.drawn = request.dump ? null : request.current.draft;
      fill(this.rowTitle, `Row ${index}`);
      this.inInspect.hidden = !this.drawn;
      this.rowPart.classList.toggle("vi-tokens-only", !this.drawn);
      this.viewer.draw(row);
      fill(this.diffPart, against && dumpDiff(against, request.current.recipe));
    } catch (error) {
      fill(this.alert, messageOf(error));
    }
  }

  save() {
    if (this.request) this.view.api.report(this.request).then(save, (error) => fill(this.alert, error.message));
  }
}

/**
 * @param {DumpDiff} against
 * @param {string} recipe
 */
function dumpDiff({ notes, diff }, recipe) {
  return [
    heading(`Diff with ${recipe}`, h("span.vi-note", "of the same row among your rows")),
    notes.map((note) => h("p.vi-note", note)),
    diff && h(".vi-batch-scroll", { tabindex: 0 }, diffView(diff)),
  ];
}
