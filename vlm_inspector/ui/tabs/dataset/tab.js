// The Dataset tab: starts an audit, follows it, and shows its report.

import { counted, fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { messageOf, toJson } from "../../static/calls.js";
import { alertBox, button, primaryButton } from "../../static/controls.js";
import { onFiles } from "../../static/files.js";
import { LastJob } from "./jobs.js";
import { isUnderWay, ProgressCard } from "./progress.js";
import { Results } from "./results.js";
import { ErrorSearch } from "./search.js";
import { SourceForm } from "./source.js";
import { withFolders } from "./uploads.js";

/** @import { AuditPayload } from "../../../render/static/payloads.js" */
/** @import { View } from "../../static/calls.js" */
/** @import { AuditStatus, DatasetApi, DatasetData, RecipeChoice, Source } from "../../static/payloads.js" */
/** @import { Options } from "../../static/state.js" */

/** @typedef {View<DatasetApi, DatasetData>} DatasetView */

const QUICK_SECONDS = 5;

/** @param {DatasetView} view */
export function mountDataset(view) {
  const tab = new DatasetTab(view);
  fill(view.root, tab.element);
  onFiles(view.root, (files, drop) =>
    withFolders(files, drop, view.data.most_uploads).then(
      (found) => tab.form.add(found),
      (error) => tab.complain(error.message),
    ),
  );
  app.subscribe(() => tab.followHeader());
  tab.resume();
}

class DatasetTab {
  /** @type {RecipeChoice | null} The recipe and options of the report on show. */
  ran = null;
  /** Whether that audit is cheap to repeat. */
  quick = false;
  /** Counts audits, so that an older one knows to stop. */
  newest = 0;

  alert = alertBox("dataset-error");
  progress = new ProgressCard(() => this.cancel());
  notes = h(".vi-config-notes", { "data-testid": "config-notes" });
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
    /** What a config last set. */
    this.adopted = view.data.adopted;
    this.job = new LastJob(view.api);
    this.form = new SourceForm(view, {
      audit: (fresh) => this.audit(fresh),
      uploading: (done, all) => {
        this.progress.drawUpload(done, all);
        this.showProgress();
      },
      failed: (message) => {
        this.settle();
        this.complain(message);
      },
    });
    this.results = new Results(
      view,
      (message) => this.complain(message),
      () => this.form.audit(),
    );
    this.search = new ErrorSearch(view.api, this.results.table, (filter) => this.results.list(filter));
    this.search.element.hidden = true;
    const side = h(".vi-side", this.form.element, this.notes, this.search.element);
    const main = h(".vi-main", this.alert, this.progress.element, this.welcome, this.results.element);
    this.element = h(".vi-inspect.vi-audit", side, main);
  }

  /** @param {string | null | undefined} message */
  complain(message) {
    fill(this.alert, message);
  }

  showProgress() {
    fill(this.alert);
    this.progress.element.hidden = false;
    this.welcome.hidden = this.results.element.inert = this.search.element.inert = true;
  }

  settle() {
    const [progress, results, search] = [this.progress.element, this.results.element, this.search.element];
    if (progress.contains(document.activeElement)) this.form.submit.focus();
    progress.hidden = true;
    results.inert = search.inert = false;
    results.hidden = search.hidden = !this.ran;
    this.welcome.hidden = Boolean(this.ran);
    fill(this.form.submit, this.ran ? "Audit again" : "Audit");
  }

  /** @param {boolean} fresh whether a config may be new */
  audit(fresh) {
    if (fresh) this.adopted = null;
    const { recipe, options } = app.state;
    try {
      const source = this.form.read();
      const depth = { deep: this.form.deep.checked, headers_only: this.form.headersOnly.checked };
      const order = { source, choice: { recipe, options }, adopted: this.adopted, ...depth };
      this.follow(this.job.start(order), source);
    } catch (error) {
      this.complain(messageOf(error));
    }
  }

  /** A reload finds the audit where it was. */
  async resume() {
    const last = await this.job.remembered();
    if (this.newest) return;
    if (last) {
      this.form.write(last.source, last);
      this.follow(this.job.resume(last.job), last.source);
    } else if (this.view.data.opening) this.form.audit();
  }

  async cancel() {
    this.form.stopUploading();
    await this.job.cancel();
    if (this.progress.uploading) this.settle();
  }

  /**
   * @param {Promise<string>} starting
   * @param {Source} source
   */
  async follow(starting, source) {
    const mine = ++this.newest;
    this.quick = false;
    fill(this.notes);
    /** @type {AuditStatus} */
    let status = { stage: "opening" };
    try {
      while (isUnderWay(status)) {
        this.progress.drawAudit(status);
        this.showProgress();
        status = await this.view.api.status(await starting);
        if (mine !== this.newest) return;
        this.adopt(status);
      }
      if (status.report && status.choice) this.drawReport(await starting, status.report, status.choice, source);
    } catch (error) {
      status = { stage: "failed", error: messageOf(error) };
    }
    if (mine !== this.newest) return;
    this.settle();
    this.complain(status.error);
  }

  /**
   * A config's recipe and options go to the header, where every tab reads them.
   * @param {AuditStatus} status
   */
  adopt({ adopted, notes = [] }) {
    if (!adopted) return;
    const options = counted(Object.keys(adopted.options).length, "option");
    const taken = h("p", "The config sets ", h("code.vi-code", adopted.recipe), ` and ${options}.`);
    fill(
      this.notes,
      taken,
      notes.map((note) => h("p", note)),
    );
    if (toJson(adopted) === toJson(this.adopted)) return;
    this.adopted = adopted;
    app.update(adopted);
  }

  /**
   * @param {string} job
   * @param {AuditPayload} report
   * @param {RecipeChoice} ran
   * @param {Source} source
   */
  drawReport(job, report, ran, source) {
    const { form } = this;
    this.ran = ran;
    this.quick = !report.partial && report.seconds < QUICK_SECONDS;
    form.audited = new Set(source.uploads);
    /** @type {(options: Options, depth: {deep: boolean, headers_only?: boolean}) => void} */
    const again = (options, depth) => {
      app.update({ recipe: ran.recipe, options: { ...ran.options, ...options } });
      form.write(source, depth);
      form.audit();
      this.progress.cancel.focus();
    };
    const mediaFixes = {
      ...(form.audited.size > 0 && { "Add files": () => form.choose() }),
      "Name the media folder": () => form.askForMediaRoot(),
    };
    this.results.draw(job, report, {
      remedy: (options) => again(options, report),
      deep: () => again({}, { deep: true }),
      fixes: source.path === this.view.data.example ? {} : { "media-missing": mediaFixes },
    });
    if (this.search.text.value) this.search.search();
    this.markStale();
  }

  markStale() {
    this.results.stale.hidden = !this.ran || spelled(this.ran) === spelled(app.state);
  }

  /** Options are often changed several at a time, so only a new recipe starts an audit by itself. */
  followHeader() {
    this.markStale();
    if (this.quick && app.state.recipe !== this.ran?.recipe && this.view.root.checkVisibility()) this.form.audit();
  }
}

/** @param {RecipeChoice} choice */
function spelled({ recipe, options }) {
  return toJson([recipe, Object.entries(options).map(String).sort()]);
}
