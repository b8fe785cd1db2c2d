// An aligned token diff: two sides, a line for each stretch that is equal or differs.

import { h, number } from "./dom.js";
import { spelled } from "./spelling.js";

/** @import { DiffPayload, Item } from "./payloads.js" */

/** @param {DiffPayload} diff */
export function diffView({ names, hunks, pieces, context }) {
  /** @type {(side: number, item: Item) => HTMLElement} */
  const token = (side, { index, token, count, trained, target }) => {
    const title = `position ${number(index)}, id ${token}, ${trained ? "trained" : "ignored"}`;
    const aim = target != null && [" → ", spelled(pieces[side][target])];
    return h(
      `span.vi-diff-token${trained ? ".vi-is-trained" : ""}`,
      { title },
      spelled(pieces[side][token]),
      count > 1 && h("b", ` × ${number(count)}`),
      aim,
    );
  };
  /** @type {(side: number, items: Item[], hidden: number) => HTMLElement} */
  const cell = (side, items, hidden) => {
    const tokens = items.map((item) => token(side, item));
    if (hidden) tokens.splice(context, 0, h("span.vi-note", ` … ${number(hidden)} more … `));
    return h("td", items.length > 0 && h("span.vi-diff-at", number(items[0].index)), tokens);
  };
  const lines = hunks.map(({ kind, left, right, hidden }) =>
    h(
      `tr.vi-diff-${kind}`,
      h("th", { scope: "row" }, kind === "same" ? "=" : `≠ ${kind}`),
      cell(0, left, hidden),
      cell(1, right, hidden),
    ),
  );
  if (hunks.every(({ kind }) => kind === "same"))
    return h("p.vi-empty", { "data-testid": "diff" }, `${names.join(" and ")} have the same tokens and labels.`);
  const head = h(
    "tr",
    h("td"),
    names.map((name) => h("th", { scope: "col" }, name)),
  );
  return h("table.vi-table.vi-diff", { "data-testid": "diff" }, h("thead", head), h("tbody", lines));
}
