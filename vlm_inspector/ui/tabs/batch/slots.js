// Batch's own part of the state.

import { slot } from "../../static/app.js";

/** @import { Dump, EditorSample } from "../../static/payloads.js" */

/** Rows that were given here. Without them, Batch takes those that are pasted in Inspect, or else its example. */
export const batchRows = slot("batch-rows", /** @type {EditorSample | null} */ (null));
export const batchDump = slot("batch-dump", /** @type {(Dump & {name: string}) | null} */ (null));
export const pickedRow = slot("batch-row", 0);
