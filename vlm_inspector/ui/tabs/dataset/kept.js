// What the Dataset tab keeps in the page's state, and so through a reload.

import { app, slot } from "../../static/app.js";
import { NO_SOURCE } from "./sources.js";

/** @import { Origin } from "../../../render/static/payloads.js" */
/** @import { AuditRequest, Place, Query, RecipeChoice, Source } from "../../static/payloads.js" */
/** @import { Slot } from "../../static/state.js" */

/** @typedef {{source: Source, deep: boolean, headers_only: boolean}} Chosen */
/** @typedef {Omit<AuditRequest, "follows">} Order */

/**
 * @typedef {object} Audits
 * @property {Order | null} last that was started
 * @property {Order | null} reported the last that gave a report, with the recipe and options that it ran under
 * @property {boolean} isSetAside whether something has been tried since that report, and gave none
 * @property {RecipeChoice | null} adopted what a config last set
 */

export const NO_FILTER = { code: null, outcome: null, error: "" };
/** @type {Query} */
export const ALL_ROWS = { ...NO_FILTER, sort: null, descending: false };

/** The form. Undo reverses its changes. @type {Slot<Chosen>} */
export const chosen = slot("dataset", /** @type {Chosen} */ ({ source: NO_SOURCE, deep: false, headers_only: false }));

export const audits = slot(
  "audits",
  /** @type {Audits} */ ({ last: null, reported: null, isSetAside: false, adopted: null }),
);

/** The table of rows. */
export const listing = slot("listing", { isShown: false, query: ALL_ROWS, at: 0 });

/** The row that was opened in Inspect. `label` names the rows that it is one of. */
export const opened = slot(
  "opened",
  /** @type {{place: Place, label: string, count: number, origin: Origin | null} | null} */ (null),
);

/**
 * A change that Undo passes over.
 * @template {object} Value
 * @param {Slot<Value>} kept
 * @param {Partial<Value>} changes
 */
export function amend(kept, changes) {
  app.set(kept.to({ ...kept.value, ...changes }));
}
