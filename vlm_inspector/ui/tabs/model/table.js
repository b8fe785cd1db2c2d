// The table of a score's tokens. It is one stop for Tab.

import { fill, h, number } from "../../../render/static/dom.js";
import { fixed, quoted, signed } from "./words.js";

/** @import { Scored, TokenScore } from "../../static/payloads.js" */

const MOST_LINES = 300; // the mask shows every token

/**
 * How much higher the token's loss is with a blank picture.
 * @param {TokenScore} token
 */
export function rise({ loss, blank_loss }) {
  return (blank_loss ?? 0) - loss;
}

export class LossTable {
  /** @type {Map<number, HTMLButtonElement>} By position. */
  buttons = new Map();
  element = h(".vi-loss-table", { "data-testid": "losses" });

  /** @param {(position: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    this.element.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {Scored} score */
  draw(score) {
    const { tokens } = score;
    const shown = tokens.length > MOST_LINES ? tokens.toSorted((a, b) => b.loss - a.loss).slice(0, MOST_LINES) : tokens;
    this.buttons.clear();
    const lines = shown.map((token) => this.line(token, score));
    const figures = score.blank_loss == null ? ["Loss"] : ["Loss", "Blank", "Rise"];
    const columns = figures.map((name) => h("th.vi-figures", { scope: "col" }, name));
    const head = h("tr", h("th", { scope: "col" }, "Token"), columns, h("th", { scope: "col" }, "Prefers"));
    const cut =
      shown !== tokens && h("caption.vi-note", `The ${MOST_LINES} highest losses of ${number(tokens.length)}.`);
    fill(this.element, h("table.vi-table", cut, h("thead", head), h("tbody", lines)));
  }

  /**
   * @param {TokenScore} token
   * @param {Scored} score
   */
  line(token, { row, blank_loss }) {
    const { position, id, loss } = token;
    const likeliest = token.alternatives[0].id;
    const piece = (/** @type {number} */ of) => quoted(row.encoding?.pieces[of] ?? "");
    /** @type {(value: number, text: string) => HTMLElement} */
    const bar = (value, text) => {
      const share = Math.min(1, Math.max(0, value) / (row.overlay?.ceiling ?? 1));
      return h("td.vi-figures.vi-loss-bar", { style: `--vi-share:${share * 100}%` }, text);
    };
    const choice = h("button", { type: "button" }, piece(id));
    this.buttons.set(position, choice);
    return h(
      "tr",
      { onclick: () => this.onChoose(position) },
      h("th", { scope: "row" }, choice),
      bar(loss, fixed(loss, 2)),
      blank_loss != null && [h("td.vi-figures", fixed(token.blank_loss, 2)), bar(rise(token), signed(rise(token)))],
      h("td", likeliest !== id && piece(likeliest)),
    );
  }

  /** @param {number} position */
  mark(position) {
    const choices = [...this.buttons.values()];
    const chosen = this.buttons.get(position);
    for (const choice of choices) {
      choice.ariaPressed = String(choice === chosen);
      choice.tabIndex = choice === (chosen ?? choices[0]) ? 0 : -1;
    }
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    const choices = [...this.buttons.values()];
    const at = choices.findIndex((choice) => choice.matches(":focus"));
    choices[at + (event.key === "ArrowUp" ? -1 : 1)]?.focus();
  }
}
