// How the parts of the Model tab write figures and waits.

import { counted, h } from "../../../render/static/dom.js";
import { spelled } from "../../../render/static/spelling.js";

/** @import { Child } from "../../../render/static/dom.js" */

/** @param {Parameters<typeof spelled>[0]} text */
export function quoted(text) {
  return h("code.vi-quote", spelled(text));
}

/** @param {number | null} value JSON has null for a loss that is not finite */
export function fixed(value, digits = 3) {
  return value?.toFixed(digits) ?? "not finite";
}

/** @param {number | null} value */
export function signed(value) {
  return value == null ? fixed(value) : `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
}

/**
 * @param {string} words
 * @param {number} ahead how many other requests the model must finish first
 */
export function working(words, ahead = 0) {
  return h("span.vi-working", ahead ? `Waiting for ${counted(ahead, "other request")}…` : words);
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function setting(label, control) {
  return h("label.vi-setting", h("span.vi-note", label), control);
}
