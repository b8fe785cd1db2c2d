// A finished audit: its report or its table of rows, and its downloads.

import { counted, fill, h } from "../../../render/static/dom.js";
import { drawAudit } from "../../../render/static/report.js";
import { messageOf } from "../../static/calls.js";
import { button, downloadGroup, pushed } from "../../static/controls.js";
import { baseName, download } from "../../static/files.js";
import { fileUrl } from "../../static/gradio.js";
import { ALL_ROWS, amend, listing, NO_FILTER } from "./kept.js";
import { RowTable } from "./rows.js";

/** @import { AuditPayload } from "../../../render/static/payloads.js" */
/** @import { AuditActions } from "../../../render/static/report.js" */
/** @import { Download, Query } from "../../static/payloads.js" */
/** @import { DatasetView } from "./tab.js" */

export class Results {
  report = h(".vi.vi-report", { "data-testid": "report" });
  reportTab = button("Report", () => this.showTable(false));
  tableTab = button("", () => this.showTable(true));
  clean = this.downloadButton(
    "clean",
    "Clean rows",
    "A zip of the rows without errors, the other rows, and their reasons",
  );
  downloads = downloadGroup([
    this.downloadButton("html", "Report", "The report as one HTML file"),
    this.downloadButton("json", "JSON", "The report as JSON"),
    this.downloadButton("findings", "Findings", "Every finding, as JSONL"),
    this.clean,
  ]);

  /**
   * @param {DatasetView} view
   * @param {(message: string | null) => void} complain
   * @param {() => void} auditAgain
   */
  constructor(view, complain, auditAgain) {
    this.api = view.api;
    this.complain = complain;
    this.table = new RowTable(view, complain);
    const changed = "The settings have changed since this audit. The report and its downloads are of the earlier ones.";
    this.stale = h(".vi-card.vi-stale", { hidden: "", role: "status" }, changed, button("Audit again", auditAgain));
    const toolbar = h(".vi-audit-tools", h(".vi-segments", this.reportTab, this.tableTab), pushed(this.downloads));
    this.element = h(".vi-main.vi-audit-results", { hidden: "" }, this.stale, toolbar, this.report, this.table.element);
    this.showTable(listing.value.isShown);
  }

  get isDrawn() {
    return this.table.job !== "";
  }

  /**
   * @param {string} job
   * @param {AuditPayload} report
   * @param {AuditActions} actions those that lead to another audit
   */
  draw(job, report, actions) {
    const { table } = this;
    drawAudit(this.report, report, {
      ...actions,
      row: (code, at) => table.open({ job, query: { ...ALL_ROWS, code }, at }, code),
      code: (code) => this.list({ code }),
    });
    fill(this.tableTab, counted(report.rows, "row"));
    this.clean.disabled = report.partial;
    table.reset(job, report);
  }

  /** @param {boolean} shows */
  showTable(shows) {
    amend(listing, { isShown: shows });
    this.table.element.hidden = !shows;
    this.report.hidden = shows;
    this.tableTab.ariaPressed = String(shows);
    this.reportTab.ariaPressed = String(!shows);
  }

  /** @param {Partial<Query>} filter */
  list(filter) {
    this.showTable(true);
    if (!document.activeElement?.checkVisibility()) this.table.filter.focus();
    return this.table.show({ ...NO_FILTER, ...filter });
  }

  /**
   * @param {Download["kind"]} kind
   * @param {string} label
   * @param {string} title
   */
  downloadButton(kind, label, title) {
    const fetchFile = async () => {
      control.ariaBusy = "true";
      try {
        const path = await this.api.file({ job: this.table.job, kind });
        download(fileUrl(path), baseName(path));
      } catch (error) {
        this.complain(messageOf(error));
      }
      control.ariaBusy = null;
    };
    const control = button(label, fetchFile, { title });
    return control;
  }
}
