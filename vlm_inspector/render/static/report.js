// An audit's report, drawn from its JSON.

import { counted, fill, h, number } from "./dom.js";
import { findingList, remedyButton, settingWords, severityMark } from "./findings.js";
import { histogramCard, percent, sizesCard } from "./report_plots.js";

/** @import { Child } from "./dom.js" */
/** @import { Options } from "./findings.js" */
/** @import { AuditPayload, FaultSummary, Finding, Instance } from "./payloads.js" */
/** @typedef {Pick<AuditPayload, "tokens" | "too_long" | "rejected">} Totals */

/**
 * @typedef {object} AuditActions
 * @property {(code: string, at: number) => unknown} [row] opens an example of a fault
 * @property {(code: string) => unknown} [code] lists the rows that have a fault
 * @property {(options: Options) => unknown} [remedy]
 * @property {(() => unknown) | null} [deep] audits again, with pixels
 * @property {Record<string, Record<string, () => unknown>>} [fixes] buttons by code and label
 */

/**
 * @param {string} title
 * @param {...Child} parts
 */
const card = (title, ...parts) => h("section.vi-card", h(".vi-card-heading", h("h2", title)), parts);

/**
 * @param {Options} options
 * @param {AuditActions} actions
 */
function setting(options, actions) {
  if (!actions.remedy) return h("code.vi-code", settingWords(options));
  return remedyButton(`Set ${settingWords(options)}`, () => actions.remedy?.(options));
}

/**
 * The first cell of each row names it, and the others are figures.
 * @param {string[]} head
 * @param {Child[][]} rows
 */
function figuresTable(head, rows) {
  /** @type {(tag: string, row: Child[]) => Child} */
  const cells = (tag, row) => row.map((cell, index) => h(`${tag}${index ? ".vi-figures" : ""}`, cell));
  return h(
    ".vi-counts",
    h(
      "table.vi-table",
      h("thead", h("tr", cells("th", head))),
      h(
        "tbody",
        rows.map((row) => h("tr", cells("td", row))),
      ),
    ),
  );
}

/** @param {AuditPayload} report */
function totals({ rows, outcomes, unchecked, cut, tokens, answers, thought_tokens: thoughts }) {
  /** @type {(kind: string, value: number, words: string) => Child} */
  const stat = (kind, value, words) =>
    h(`span.vi-stat.vi-of-${value ? kind : "all"}`, h("b", number(value)), ` ${words}`);
  /** @param {number} count */
  const share = (count) => (tokens.total ? ` (${percent(count / tokens.total)})` : "");
  const ofRows = [
    stat("all", rows, rows === 1 ? "row" : "rows"),
    stat("all", outcomes.encoded, "encoded"),
    stat("fault", cut, "of them cut"),
    stat("fault", outcomes.rejected, "rejected"),
    unchecked > 0 && stat("doubt", unchecked, "not checked"),
  ];
  const ofTokens = [
    stat("all", tokens.total, "tokens"),
    stat("visual", tokens.visual, `visual${share(tokens.visual)}`),
    stat("trained", tokens.labelled, `trained${share(tokens.labelled)}`),
    thoughts > 0 && stat("trained", thoughts, `in thoughts (${percent(thoughts / tokens.labelled)} of trained)`),
  ];
  const lost =
    answers.cut > 0 &&
    h(
      "p.vi-bad",
      `Truncation cuts ${number(answers.cut)} of ${counted(answers.total, "answer")}, which lose ${counted(answers.tokens_cut, "token")}.`,
    );
  return h(".vi-totals", { "data-testid": "audit-totals" }, h(".vi-summary", ofRows), h(".vi-summary", ofTokens), lost);
}

/**
 * @param {AuditPayload} report
 * @param {AuditActions} actions
 */
function verdict(report, actions) {
  const [first, ...others] = report.conclusions.map(({ verdict, text }) => h(`b.vi-${verdict}`, text));
  return h(
    ".vi-verdict",
    first,
    report.saved_by_setting.map(({ rows, options }) =>
      h("span", `${number(rows)} of them would have none with `, setting(options, actions)),
    ),
    others,
    !report.deep &&
      actions.deep &&
      "pixels-maybe-lost" in report.findings &&
      remedyButton("Decode every picture", actions.deep),
  );
}

/**
 * The examples are the first rows with their code, so `at` is also the place among all of those.
 * @param {Instance} example
 * @param {number} at
 * @param {AuditActions} actions
 */
function exampleItem({ origin, finding }, at, actions) {
  const place = [origin.file, origin.line].filter((each) => each != null).join(":");
  const details = [place, origin.id != null && `id ${origin.id}`].filter(Boolean).join(", ");
  const name = `row ${origin.index}`;
  const row = actions.row
    ? h("button.vi-link", { type: "button", onclick: () => actions.row?.(finding.code, at) }, name)
    : h("b", name);
  return h("li", row, " ", finding.message, " ", h("span.vi-note", details));
}

/**
 * @param {FaultSummary} fault
 * @param {AuditPayload} report
 * @param {AuditActions} actions
 * @param {boolean} open
 */
function faultItem(fault, report, actions, open) {
  const total = report.rows;
  const count = counted(fault.rows, "row");
  const share = fault.rows < total / 1000 ? "under 0.1%" : percent(fault.rows / total);
  const own = Object.entries(actions.fixes?.[fault.code] ?? {}).map(([label, onclick]) => remedyButton(label, onclick));
  const head = h(
    "summary",
    severityMark(fault.severity),
    h("code.vi-code", fault.code),
    fault.once
      ? h("b", { title: "At the first row that shows it. Later rows may have it too." }, "told once")
      : [h("b", count), h("span.vi-note", share)],
    h("span.vi-gist", fault.what.split(/(?<=\.) /)[0]),
  );
  return h(
    "details.vi-fault",
    { "data-testid": "fault", "data-finding": fault.code, open },
    head,
    h("p", fault.what),
    h(
      "ul",
      fault.code === "row-rejected" &&
        Object.entries(report.fates).map(([fate, rows]) => h("li", `${fate}: ${counted(rows, "row")}`)),
      fault.examples.map((example, at) => exampleItem(example, at, actions)),
    ),
    h(
      ".vi-fix",
      fault.fix,
      own,
      actions.code && !fault.once && remedyButton(`List ${count}`, () => actions.code?.(fault.code)),
    ),
  );
}

/**
 * @param {AuditPayload} report
 * @param {AuditActions} actions
 */
function lengthAdvice({ advice, limit, too_long }, actions) {
  if (!advice.max_length.length) return null;
  const rows = advice.max_length.map((each) => [
    `Keeps ${each.percent}% of answers`,
    setting(each.options, actions),
    number(each.too_long),
  ]);
  const now = ["Now", limit ? number(limit) : "none", number(too_long)];
  return card("Length limit", figuresTable(["", advice.max_length[0].trainer_name, "Rows too long"], [now, ...rows]));
}

/**
 * @param {AuditPayload} report
 * @param {AuditActions} actions
 */
function budgetAdvice(report, actions) {
  if (!report.advice.budget.length) return null;
  /** @type {(name: Child, totals: Totals, change: string) => Child[]} */
  const line = (name, { tokens, too_long, rejected }, change) => [
    name,
    number(tokens.total),
    change,
    ...[tokens.visual, tokens.labelled, too_long, rejected].map(number),
  ];
  /** @param {Totals} totals */
  const change = ({ tokens }) => {
    const share = tokens.total / (report.tokens.total || 1) - 1;
    return `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`;
  };
  const rows = report.advice.budget.map((each) => line(setting(each.options, actions), each, change(each)));
  const head = ["", "Tokens", "Change", "Visual", "Trained", "Rows too long", "Rejected"];
  const now = line("Now", report, "");
  if (report.advice.budget.some((each) => each.boxes_moved)) {
    head.push("Rows whose boxes move");
    now.push("");
    for (const [at, each] of report.advice.budget.entries()) rows[at].push(number(each.boxes_moved));
  }
  return card("Other tile, pixel and frame settings", figuresTable(head, [now, ...rows]));
}

/** @param {AuditPayload} report */
function paddingCard({ padding, outcomes }) {
  const rows = padding.map((each) => [
    number(each.batch_size),
    ...[each.shuffled, each.in_order, each.by_length].map(percent),
  ]);
  return (
    outcomes.encoded > 0 &&
    card("Padding waste", figuresTable(["Batch size", "Shuffled", "In order", "By length"], rows))
  );
}

/**
 * @param {Element} element
 * @param {AuditPayload} report
 * @param {AuditActions} [actions]
 */
export function drawAudit(element, report, actions = {}) {
  const { plots, faults, files } = report;
  const names = files.map((path) => path.split(/[\\/]/).at(-1));
  const title = names.length > 2 ? `${names[0]} and ${names.length - 1} more files` : names.join(" and ") || "Audit";
  /** @type {(heading: string, findings: Finding[]) => Child} */
  const general = (heading, findings) => findings.length > 0 && card(heading, findingList(findings, actions));
  fill(
    element,
    h(".vi-report-heading", h("h1", title), `${report.recipe}: ${report.model} in ${report.trainer}`),
    report.partial && h(".vi-alert", `Partial: the audit was stopped after ${counted(report.rows, "row")}.`),
    report.notes.length > 0 &&
      h(
        "ul.vi-notes.vi-note",
        report.notes.map((note) => h("li", note)),
      ),
    totals(report),
    card(
      "Findings",
      verdict(report, actions),
      faults.map((fault, index) => faultItem(fault, report, actions, !index)),
    ),
    general("About the dataset", report.dataset_findings),
    h(".vi-advice", lengthAdvice(report, actions), budgetAdvice(report, actions)),
    general("About this trainer, on every row", report.recipe_findings),
    h(
      ".vi-plots",
      histogramCard("Length before any cut", plots.length, { kind: "all", noun: "row", limit: report.limit }),
      histogramCard("Visual tokens", plots.visual, { kind: "visual", noun: "row" }),
      histogramCard("Trained tokens", plots.trained, { kind: "trained", noun: "row" }),
      histogramCard("Tiles or views an image", plots.views, { kind: "visual", noun: "image" }),
      sizesCard(plots.sizes),
      paddingCard(report),
    ),
    h(
      "details.vi-folded",
      h("summary", "Options"),
      h("code.vi-options", settingWords(/** @type {Options} */ (report.options))),
    ),
  );
}
