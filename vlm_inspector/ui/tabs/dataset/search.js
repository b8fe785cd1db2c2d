// A trainer's message leads to the rows that give its numbers, and to the findings that can cause it.

import { counted, fill, h } from "../../../render/static/dom.js";
import { remedyButton } from "../../../render/static/findings.js";
import { latestOnly } from "../../static/calls.js";
import { card } from "../../static/controls.js";
import { NO_FILTER } from "./kept.js";

/** @import { DatasetApi, Diagnosis, Query } from "../../static/payloads.js" */
/** @import { RowTable } from "./rows.js" */

const EXAMPLE = "Image features and image tokens do not match: tokens: 1200, features 1536";
/** @type {Diagnosis} */
const NOTHING = { suspects: [], numbers: {}, notes: [], data_at_fault: null };

export class ErrorSearch {
  text = h("textarea.vi-input", {
    rows: 3,
    placeholder: EXAMPLE,
    spellcheck: "false",
    "aria-label": "Your trainer's error",
  });
  answer = h(".vi-error-answer", { "aria-live": "polite", "data-testid": "error-answer" });
  element = card("Find the rows behind an error", h(".vi-editor-body", this.text, this.answer));

  /**
   * @param {DatasetApi} api
   * @param {RowTable} table
   * @param {(filter: Partial<Query>) => Promise<void>} list shows the table with these rows
   */
  constructor(api, table, list) {
    this.api = api;
    this.table = table;
    this.list = list;
    this.search = latestOnly(() => this.explain().catch((error) => fill(this.answer, h("p.vi-bad", error.message))));
    this.text.addEventListener("input", () => this.search());
  }

  async explain() {
    const { table } = this;
    const text = this.text.value.trim();
    const { suspects, numbers, notes, data_at_fault } = text ? await this.api.explain({ text }) : NOTHING;
    const hasNumbers = Object.keys(numbers).length > 0;
    if (hasNumbers) await this.list({ error: text });
    else if (table.query.error) table.show(NO_FILTER);
    const present = table.faults.filter((fault) => suspects.some(({ code }) => code === fault.code));
    const links = present.map(({ code, rows }) =>
      remedyButton(`${code}: ${counted(rows, "row")}`, () => this.list({ code })),
    );
    const absent = suspects.length
      ? "No row has a fault that is known to cause it."
      : "No known data fault prints this message.";
    const causes = links.length
      ? h(".vi-fix", h("span", "Faults here that can cause it:"), links)
      : !hasNumbers && data_at_fault !== false && h("p", absent);
    fill(this.answer, text !== "" && [notes.map((note) => h("p.vi-note", note)), causes]);
  }
}
