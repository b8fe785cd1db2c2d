// How a token's text is shown.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @typedef {string | number[]} Piece  a text, or bytes that are not whole characters */

/** @type {Record<string, string>} */
const WHITESPACE = { " ": "space", "\t": "tab", "\n": "newline" };
const UNSEEN = /([\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * @param {number} value
 * @param {number} digits
 */
const hex = (value, digits) => value.toString(16).toUpperCase().padStart(digits, "0");

/** @param {number[]} bytes */
export const hexBytes = (bytes) => bytes.map((byte) => hex(byte, 2)).join(" ");

/** @param {string} character */
export const codePoint = (character) => `U+${hex(character.codePointAt(0) ?? 0, 4)}`;

/**
 * A token's text as nodes. White space keeps its character, for copying, and CSS draws its mark.
 * @param {Piece} piece
 * @returns {Child}
 */
export function spelled(piece) {
  if (typeof piece !== "string") return h("span.vi-hex", hexBytes(piece));
  return piece.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part || null;
    if (part in WHITESPACE) return h(`span.vi-${WHITESPACE[part]}`, part === "\n" ? null : part);
    return h("span.vi-hex", codePoint(part));
  });
}

/** @param {number[]} bytes */
export function decoded(bytes) {
  try {
    return strictUtf8.decode(Uint8Array.from(bytes));
  } catch {
    return null;
  }
}
