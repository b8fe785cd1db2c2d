// Findings: causes first, with their consequences folded under them.

import { counted, h, keepFocusNear } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Finding, RowPayload, Severity } from "./payloads.js" */
/** @typedef {Record<string, unknown>} Options */

/**
 * @typedef {object} FindingActions
 * @property {(finding: Finding) => void} [locate]
 * @property {((options: Options) => unknown) | null} [remedy]
 */

const SEVERITIES = ["error", "warning", "note"];
const SEVERITY_MARKS = { error: "✕", warning: "!", note: "i" };

/** @param {Finding[]} findings */
const worstFirst = (findings) =>
  findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

/** @param {Severity} severity */
export const severityMark = (severity) =>
  h(
    `span.vi-severity.vi-is-${severity}`,
    { role: "img", "aria-label": severity, title: severity },
    SEVERITY_MARKS[severity],
  );

/** @param {Options} options */
export const settingWords = (options) =>
  Object.entries(options)
    .map(([name, value]) => `${name} = ${value}`)
    .join(", ");

/**
 * Each cause, worst first, with what follows from it. A finding whose cause is absent stands as a cause.
 * @param {Finding[]} findings
 */
export function byCause(findings) {
  const codes = new Set(findings.filter(({ caused_by }) => !caused_by).map(({ code }) => code));
  /** @param {Finding} finding */
  const follows = ({ caused_by }) => caused_by != null && codes.has(caused_by);
  const causes = worstFirst(findings.filter((finding) => !follows(finding)));
  return causes.map((cause) => {
    const first = causes.find(({ code }) => code === cause.code) === cause;
    return { cause, effects: first ? findings.filter((each) => follows(each) && each.caused_by === cause.code) : [] };
  });
}

/**
 * @param {Finding[]} findings
 * @param {FindingActions} [actions]
 */
export function findingList(findings, actions = {}) {
  const items = byCause(findings).map(({ cause, effects }) => findingItem(cause, actions, effects));
  return h("ul.vi-findings", items);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function remedyButton(label, onclick) {
  const button = h("button.vi-button.vi-remedy", { type: "button", onclick }, label);
  button.addEventListener("focus", () => keepFocusNear(button));
  return button;
}

/**
 * @param {Finding} finding
 * @param {FindingActions} actions
 * @param {Finding[]} [effects]
 * @returns {HTMLElement}
 */
function findingItem(finding, actions, effects = []) {
  const located = actions.locate && (finding.positions?.length || finding.media != null || finding.turn != null);
  const words = [h("code.vi-code", finding.code), " ", finding.message];
  const remedies = (finding.remedies ?? []).map((options) => {
    const label = settingWords(options);
    if (!actions.remedy) return h("code.vi-quote", label);
    return remedyButton(`Set ${label}`, () => actions.remedy?.(options));
  });
  return h(
    "li.vi-finding",
    { "data-testid": "finding", "data-finding": finding.code },
    severityMark(finding.severity),
    h(
      "div",
      located
        ? h(
            "button.vi-locate",
            { type: "button", title: "Show where", onclick: () => actions.locate?.(finding) },
            words,
          )
        : h("div", words),
      (finding.fix || remedies.length > 0) && h(".vi-fix", Boolean(finding.fix) && h("span", finding.fix), remedies),
      effects.length > 0 && foldedFindings("Leads to", effects, actions),
    ),
  );
}

/**
 * @param {Child} title
 * @param {Finding[]} findings
 * @param {FindingActions} actions
 */
function foldedFindings(title, findings, actions) {
  const codes = [...new Set(findings.map(({ code }) => code))].map((code) => h("code.vi-code", code));
  const list = h(
    "ul.vi-findings",
    findings.map((finding) => findingItem(finding, actions)),
  );
  return h("details.vi-folded", h("summary", title, codes), list);
}

/**
 * @param {Pick<RowPayload, "findings" | "recipeFindings">} row
 * @param {FindingActions} actions
 */
export function rowFindings(row, actions) {
  const faults = row.findings.filter(({ severity, caused_by }) => severity !== "note" || caused_by);
  const notes = row.findings.filter((finding) => !faults.includes(finding));
  const general = worstFirst(row.recipeFindings);
  const asides = [
    general.length > 0 &&
      foldedFindings([severityMark(general[0].severity), "About this trainer, on every row"], general, actions),
    notes.length > 0 && foldedFindings([severityMark("note"), counted(notes.length, "note")], notes, actions),
  ];
  return [faults.length > 0 && findingList(faults, actions), asides.some(Boolean) && h(".vi-asides", asides)];
}
