// The Inspect tab. It redraws on every change.

import { fill, h } from "../../../render/static/dom.js";
import { Viewer } from "../../../render/static/viewer.js";
import { app, banner, openInInspect, recipeNamed, start } from "../../static/app.js";
import { latestOnly, messageOf, pictureLoader } from "../../static/calls.js";
import { alertBox, button, downloadGroup, heading } from "../../static/controls.js";
import { byDeltas } from "../../static/delta.js";
import { onFiles, save } from "../../static/files.js";
import { showOptions } from "../../static/header.js";
import { Editor } from "./editor.js";

/** @import { View } from "../../static/calls.js" */
/** @import { Current, DownloadRequest, EditorSample, ExampleEntry, InspectApi, InspectData, InspectedRow } from "../../static/payloads.js" */

/** @typedef {View<InspectApi, InspectData>} InspectView */

const REMEDY_DELAY = 150; // ms without a change before options are tried
const SLOW = 250; // ms before a progress bar shows
/** @type {DownloadRequest["format"][]} */
const FORMATS = ["json", "png", "svg", "html"];

/** @param {InspectView} view */
export function mountInspect(view) {
  const result = new Result(view.api);
  const editor = new Editor(view);
  fill(view.root, h(".vi-inspect", h(".vi-side", editor.element, examples()), result.element));
  const redraw = latestOnly((/** @type {Current} */ state) => result.draw(state));
  app.follow(redraw);
  onFiles(view.root, (files) => editor.add(files));
}

function examples() {
  const all = Object.values(start.examples);
  return h(
    ".vi-card.vi-examples",
    { "data-testid": "examples" },
    heading("Examples"),
    h(".vi-chips", all.filter(({ fault }) => !fault).map(exampleButton)),
    h(
      ".vi-faults",
      h("span.vi-note", "Faults that real trainers don't report"),
      all.filter(({ fault }) => fault).map(exampleButton),
    ),
  );
}

/** @param {ExampleEntry} example */
function exampleButton({ title, recipe, draft }) {
  return button(title, () => openInInspect(recipe ? { draft, recipe, options: {} } : { draft }, "opening the example"));
}

/** The right side: the viewer, or why it cannot draw the sample. */
class Result {
  /** @type {EditorSample | null} */
  drawn = null;
  alert = alertBox("error");
  stage = h(".vi-stage.vi-first");
  element = h(
    ".vi-main",
    banner,
    this.alert,
    this.stage,
    downloadGroup(FORMATS.map((format) => this.downloadButton(format))),
  );

  /** @param {InspectApi} api */
  constructor(api) {
    this.api = api;
    /** @type {(state: Current) => Promise<InspectedRow>} */
    this.inspect = byDeltas(api.inspect);
    this.viewer = new Viewer(this.stage, {
      loadPictures: pictureLoader(api, () => this.drawn),
      onRemedy: (options) => app.setOptions(options),
    });
  }

  /** @param {Current} state */
  async draw(state) {
    const { element, stage, viewer } = this;
    element.ariaBusy = "true";
    const slow = setTimeout(() => element.classList.add("vi-slow"), SLOW);
    try {
      const row = await this.inspect(state);
      this.drawn = state.draft;
      viewer.draw(row);
      fill(this.alert);
      if (!row.remedied && row.findings.length) setTimeout(() => this.offerRemedies(state), REMEDY_DELAY);
    } catch (error) {
      this.complain(messageOf(error));
      fill(viewer.summary, this.drawn && "Below is the last input that worked.");
    }
    clearTimeout(slow);
    element.classList.remove("vi-slow");
    stage.classList.remove("vi-first");
    stage.inert = this.alert.hasChildNodes();
    element.ariaBusy = String(state !== app.current);
  }

  /** @param {Current} state */
  async offerRemedies(state) {
    if (state !== app.current) return;
    const found = await this.api.remedies(state).catch(() => null);
    if (found && state === app.current) this.viewer.drawFindings(found);
  }

  /** @param {string} message */
  complain(message) {
    const aboutOption = recipeNamed(app.state.recipe).options.some(({ name }) => message.includes(name));
    fill(this.alert, message, aboutOption && button("Show the options", () => showOptions(true)));
  }

  /** @param {DownloadRequest["format"]} format */
  downloadButton(format) {
    const control = button(format.toUpperCase(), async () => {
      control.disabled = true;
      await this.api.download({ current: app.current, format }).then(save, (error) => this.complain(error.message));
      control.disabled = false;
    });
    return control;
  }
}
