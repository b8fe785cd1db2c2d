// The Dataset tab: starts an audit, follows it, and shows its report.

import { counted, fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { messageOf, toJson } from "../../static/calls.js";
import { alertBox, button, primaryButton } from "../../static/controls.js";
import { onFiles } from "../../static/files.js";
import { amend, audits, chosen } from "./kept.js";
import { isUnderWay, ProgressCard } from "./progress.js";
import { Results } from "./results.js";
import { ErrorSearch } from "./search.js";
import { SourceForm } from "./source.js";
import { sameFiles } from "./sources.js";
import { kindOf, withFolders } from "./uploads.js";

/** @import { AuditPayload } from "../../../render/static/payloads.js" */
/** @import { View } from "../../static/calls.js" */
/** @import { AuditStatus, DatasetApi, DatasetData, RecipeChoice, Source } from "../../static/payloads.js" */
/** @import { Options } from "../../static/state.js" */
/** @import { Chosen, Order } from "./kept.js" */

/** @typedef {View<DatasetApi, DatasetData>} DatasetView */

const QUICK_SECONDS = 5;

/** @param {DatasetView} view */
export function mountDataset(view) {
  const tab = new DatasetTab(view);
  fill(view.root, tab.element);
  onFiles(view.root, (files, drop) =>
    withFolders(files, drop, view.data.most_uploads).then(
      (found) => tab.form.add(found),
      (error) => tab.giveUp(error.message),
    ),
  );
  app.subscribe(() => tab.followState());
  tab.resume();
}

class DatasetTab {
  /** Whether the reported audit is cheap to repeat. */
  quick = false;
  /** The name of the audit that is being followed, if any. */
  following = "";
  /** Audits start one after another, so that each ends the last on the server. */
  starting = Promise.resolve("");
  heard = { ...app.state, source: chosen.value.source };

  alert = alertBox("dataset-error");
  progress = new ProgressCard(() => this.cancel());
  notes = h(".vi-config-notes", { "data-testid": "config-notes" });
  aside = h(
    ".vi-card.vi-stale",
    { role: "status", "data-testid": "earlier-report" },
    "The last report is of an earlier audit, so it is not shown.",
    button("Go back to it", () => this.goBack()),
  );
  welcome = h(
    ".vi-card.vi-audit-welcome",
    h("h2", "Check every row before the run"),
    h("p", "See which rows the trainer would cut, reject or learn nothing from, and which settings would save them."),
    h(
      "p",
      primaryButton("Choose files", () => this.form.choose()),
      button("Try an example with faults", () => this.form.showExample()),
    ),
    h(
      "p.vi-note",
      "JSON, JSONL, CSV, Parquet, Arrow, tar or zip. A LLaMA-Factory or ms-swift config also sets the recipe and its options.",
    ),
  );

  /** @param {DatasetView} view */
  constructor(view) {
    this.view = view;
    this.form = new SourceForm(view, {
      audit: () => this.audit(),
      uploading: (done, all) => {
        this.complain(null);
        this.progress.drawUpload(done, all);
        this.draw();
      },
      failed: (message) => this.giveUp(message),
    });
    this.results = new Results(
      view,
      (message) => this.complain(message),
      () => this.audit(),
    );
    this.search = new ErrorSearch(view.api, this.results.table, (filter) => this.results.list(filter));
    this.search.text.value = this.results.table.query.error;
    const side = h(".vi-side", this.form.element, this.notes, this.search.element);
    const main = h(".vi-main", this.alert, this.progress.element, this.aside, this.welcome, this.results.element);
    this.element = h(".vi-inspect.vi-audit", side, main);
  }

  /** @param {string | null | undefined} message */
  complain(message) {
    fill(this.alert, message);
  }

  /** A report shows only beside the files that it is of, and is marked once their settings have changed. */
  draw() {
    const { progress, results, search } = this;
    const isBusy = progress.uploading || Boolean(this.following);
    const reported = results.isDrawn ? audits.value.reported : null;
    const belongs = reported !== null && sameFiles(reported.source, chosen.value.source);
    const shows = belongs && (isBusy || !audits.value.isSetAside);
    if (!isBusy && progress.element.contains(document.activeElement)) this.form.submit.focus();
    progress.element.hidden = !isBusy;
    results.element.inert = search.element.inert = isBusy;
    results.element.hidden = search.element.hidden = !shows;
    results.stale.hidden = !reported || settingsOf(reported, reported.choice) === settingsOf(chosen.value, app.state);
    this.aside.hidden = isBusy || shows || !reported;
    this.welcome.hidden = isBusy || shows;
    const label = shows ? "Audit again" : "Audit";
    if (this.form.submit.textContent !== label) fill(this.form.submit, label);
  }

  /** Options are often changed several at a time, so only a new recipe starts an audit by itself. */
  followState() {
    const before = this.heard;
    const { recipe, tab } = app.state;
    const { source } = chosen.value;
    this.heard = { ...app.state, source };
    if (!sameFiles(source, before.source)) this.leaveFiles();
    this.draw();
    const isNew = recipe !== before.recipe && recipe !== audits.value.reported?.choice.recipe;
    if (isNew && this.quick && !this.results.element.hidden && tab === "dataset" && before.tab === tab) this.audit();
  }

  /** Nothing that was said of some files outlives them. */
  leaveFiles() {
    this.complain(null);
    this.form.files.markUnused([]);
    fill(this.notes);
  }

  goBack() {
    const { reported } = audits.value;
    if (!reported) return;
    const { source, deep, headers_only } = reported;
    app.step("going back to the report", { ...chosen.to({ source, deep, headers_only }), ...reported.choice });
    this.complain(null);
    amend(audits, { isSetAside: false });
    this.form.submit.focus();
  }

  /** @param {string | null} message about an upload */
  giveUp(message) {
    this.progress.uploading = false;
    amend(audits, { isSetAside: true });
    this.complain(message);
  }

  audit() {
    const { last, adopted } = audits.value;
    const { recipe, options } = app.state;
    const isSameConfig = last !== null && configsOf(last.source) === configsOf(chosen.value.source);
    this.start({
      ...chosen.value,
      choice: { recipe, options },
      adopted: isSameConfig ? adopted : null,
      name: newName(),
    });
  }

  /** @param {Order} order */
  start(order) {
    const follows = audits.value.last?.name ?? "";
    const send = () => this.view.api.start({ ...order, follows });
    this.starting = this.starting.then(send, send);
    this.progress.uploading = this.quick = false;
    this.following = order.name;
    amend(audits, { last: order, adopted: order.adopted, isSetAside: true });
    this.follow(order);
  }

  /** A reload finds the report and the running audit where they were. */
  async resume() {
    const { last, reported } = audits.value;
    const { opening, adopted } = this.view.data;
    if (!last && opening) {
      amend(chosen, { source: opening });
      const { recipe, options } = app.state;
      return this.start({ ...chosen.value, choice: { recipe, options }, adopted, name: newName() });
    }
    if (last) this.follow(last);
    if (!reported || reported.name === last?.name) return;
    const status = await this.view.api.status(reported.name).catch(() => null);
    if (status?.report && audits.value.reported === reported) this.drawReport(reported, status.report);
    this.draw();
  }

  async cancel() {
    const name = this.following;
    this.form.stopUploading();
    if (this.progress.uploading) this.giveUp(null);
    if (name) await this.starting.then(() => this.view.api.cancel(name)).catch(() => {});
  }

  /** @param {Order} order */
  async follow(order) {
    const { starting } = this;
    this.following = order.name;
    this.complain(null);
    /** @type {AuditStatus} */
    let status = { stage: "opening" };
    try {
      while (isUnderWay(status)) {
        if (!this.progress.uploading) this.progress.drawAudit(status);
        this.draw();
        await starting;
        status = await this.view.api.status(order.name);
        if (this.following !== order.name) return;
        this.hear(order, status);
      }
    } catch (error) {
      status = { stage: "failed", error: messageOf(error) };
    }
    if (this.following !== order.name) return;
    this.following = "";
    if (status.report && status.choice) this.takeReport({ ...order, choice: status.choice }, status.report);
    if (sameFiles(order.source, chosen.value.source))
      this.complain(status.stage === "cancelled" ? "The audit was cancelled before it read a row." : status.error);
    this.draw();
  }

  /**
   * A config's recipe and options go to the header, where every tab reads them.
   * @param {Order} order
   * @param {AuditStatus} status
   */
  hear(order, { adopted, notes = [], unused = [], report }) {
    if (!sameFiles(order.source, chosen.value.source)) return;
    const options = adopted && counted(Object.keys(adopted.options).length, "option");
    const taken = adopted && h("p", "The config sets ", h("code.vi-code", adopted.recipe), ` and ${options}.`);
    fill(this.notes, taken, !report && notes.map((note) => h("p", note))); // a report has them too
    this.form.files.markUnused(unused);
    if (!adopted || toJson(adopted) === toJson(audits.value.adopted)) return;
    amend(audits, { adopted });
    app.step("the config's recipe and options", adopted);
  }

  /**
   * @param {Order} order
   * @param {AuditPayload} report
   */
  takeReport(order, report) {
    const { reported } = audits.value;
    if (reported?.name !== order.name) {
      if (reported) this.view.api.forget(reported.name).catch(() => {});
      amend(audits, { reported: order, isSetAside: false });
      this.results.table.startOver(report);
    }
    this.drawReport(order, report);
  }

  /**
   * @param {Order} order
   * @param {AuditPayload} report
   */
  drawReport({ name, source, choice, deep, headers_only }, report) {
    const { form } = this;
    /** @type {(options: Options, depth: Omit<Chosen, "source">) => void} */
    const again = (options, depth) => {
      const settings = { recipe: choice.recipe, options: { ...choice.options, ...options } };
      app.step("the report's advice", { ...settings, ...chosen.to({ source, ...depth }) });
      this.audit();
      this.progress.cancel.focus();
    };
    const mediaFixes = {
      ...(source.uploads.length > 0 && { "Add files": () => form.choose() }),
      "Name the media folder": () => form.askForMediaRoot(),
    };
    this.quick = !report.partial && report.seconds < QUICK_SECONDS;
    this.results.draw(name, report, {
      remedy: (options) => again(options, { deep, headers_only }),
      deep: () => again({}, { deep: true, headers_only: false }),
      fixes: source.path === this.view.data.example ? {} : { "media-missing": mediaFixes },
    });
    if (this.search.text.value) this.search.search();
  }
}

/**
 * @param {Chosen} inputs
 * @param {RecipeChoice} choice
 */
function settingsOf({ source: { media_root, format, columns, prompt }, deep, headers_only }, { recipe, options }) {
  return toJson([
    recipe,
    Object.entries(options).map(String).sort(),
    media_root,
    format,
    columns,
    prompt,
    deep,
    headers_only,
  ]);
}

/**
 * Whatever may hold a config.
 * @param {Source} source
 */
function configsOf({ path, config, uploads }) {
  return toJson([path, config, uploads.filter((upload) => ["config", "zip"].includes(kindOf(upload)))]);
}

/** It cannot be guessed, so only this page can reach the audit. */
function newName() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
