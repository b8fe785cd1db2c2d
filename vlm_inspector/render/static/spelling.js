// How a token's text is shown.

import { h } from "./dom.js";

const WHITESPACE = { " ": "space", "\t": "tab", "\n": "newline" };
const UNSEEN = /([\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const hex = (value, digits) => value.toString(16).toUpperCase().padStart(digits, "0");

/** A token's text as nodes. White space keeps its character, for copying, and CSS draws its mark. */
export function spelled(piece) {
  if (typeof piece !== "string") return h("span.vi-hex", piece.map((byte) => hex(byte, 2)).join(" "));
  return piece.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part || null;
    if (part in WHITESPACE) return h(`span.vi-${WHITESPACE[part]}`, part === "\n" ? null : part);
    return h("span.vi-hex", `U+${hex(part.codePointAt(0), 4)}`);
  });
}

export function decoded(bytes) {
  try {
    return strictUtf8.decode(Uint8Array.from(bytes));
  } catch {
    return null;
  }
}
