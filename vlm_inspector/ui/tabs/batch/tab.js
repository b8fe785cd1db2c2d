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

/** @import { View } from "../../static/calls.js" */
/** @import { BatchApi, BatchData, BatchRequest, DumpDiff, EditorSample } from "../../static/payloads.js" */

/** @typedef {View<BatchApi, BatchData>} BatchTabView */

/** @param {BatchTabView} view */
export function mountBatch(view) {
  const tab = new BatchTab(view);
  fill(view.root, h(".vi-inspect", h(".vi-side", tab.inputs.cards, tab.setups()), tab.main));
  app.subscribe(() => tab.refresh());
  new ResizeObserver(() => tab.refresh()).observe(view.root); // a hidden tab has no size
  onFiles(view.root, (files) => tab.inputs.add(files));
}

class BatchTab {
  picked = 0;
  /** @type {EditorSample | null} The sample in the viewer, unless that shows a dump's row. */
  drawn = null;
  /** The last request for a batch, as JSON. */
  asked = "";

  alert = alertBox("batch-error");
  batchPart = h("div");
  rowPart = h("div", { "data-testid": "batch-row" });
  rowTitle = h("h2");
  diffPart = h(".vi-card.vi-batch-diff", { "data-testid": "batch-diff" });
  inInspect = button("Open in Inspect", () => this.drawn && openInInspect({ draft: this.drawn }));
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
      (message) => fill(this.alert, message),
    );
    this.batchView = new BatchView(this.batchPart, {
      onRow: (row) => {
        this.picked = row;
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
      button(title, () => {
        this.inputs.closeDump();
        app.update({ recipe, options });
      }),
    );
    return h(".vi-card.vi-batch-setups", heading("Examples"), h(".vi-faults", buttons));
  }

  refresh() {
    if (!this.view.root.checkVisibility()) return;
    const request = this.inputs.request(0);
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
      if (this.picked >= batch.rows.length) this.picked = 0;
      this.stage.hidden = false;
      await this.batchView.draw(batch, this.picked);
      fill(this.alert);
      await this.showRow(this.picked);
    } catch (error) {
      fill(this.alert, messageOf(error));
    }
    // What is left on show belongs to an earlier input.
    this.stage.inert = this.alert.hasChildNodes();
    this.main.ariaBusy = "false";
  }

  /** @param {number} index */
  async drawRow(index) {
    const request = this.inputs.request(index);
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
    this.view.api.report(this.inputs.request(0)).then(save, (error) => fill(this.alert, error.message));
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
