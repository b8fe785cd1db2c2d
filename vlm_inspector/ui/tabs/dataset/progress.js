// How far an upload or an audit has come.

import { counted, fill, h, number } from "../../../render/static/dom.js";
import { button } from "../../static/controls.js";

/** @import { AuditStatus } from "../../static/payloads.js" */

/** @type {Record<string, string>} */
const UNDER_WAY = {
  waiting: "Waiting for other audits to end…",
  opening: "Opening the dataset…",
  running: "Starting…",
};

/** @param {AuditStatus} status */
export function isUnderWay({ stage = "waiting" }) {
  return stage in UNDER_WAY;
}

/** @param {number} seconds */
export function timeLeft(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s left`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min left` : `${(seconds / 3600).toFixed(1)} h left`;
}

export class ProgressCard {
  uploading = false;
  bar = h("progress", { "aria-label": "Progress" });
  headline = h("b");
  pace = h("span.vi-note");

  /** @param {() => unknown} cancel */
  constructor(cancel) {
    this.cancel = button("Cancel", cancel);
    this.element = h(
      ".vi-card.vi-progress",
      { hidden: "", "data-testid": "progress" },
      h("p", this.headline, this.pace),
      this.cancel,
      this.bar,
    );
  }

  /**
   * @param {number} done
   * @param {number} all
   */
  drawUpload(done, all) {
    this.uploading = true;
    if (all > 1) this.draw(`Uploading ${number(done + 1)} of ${number(all)}…`, done / all);
    else this.draw("Uploading…", null);
  }

  /** @param {AuditStatus} status */
  drawAudit({ stage = "waiting", progress }) {
    this.uploading = false;
    if (!progress?.rows) return this.draw(UNDER_WAY[stage], null);
    const { rows, done, rate, seconds_left } = progress;
    const pace = `${Math.floor(done * 100)}% · ${number(Math.round(rate))} rows a second · ${timeLeft(seconds_left ?? 0)}`;
    return this.draw(counted(rows, "row"), done, pace);
  }

  /**
   * @param {string} words
   * @param {number | null} share
   */
  draw(words, share, pace = "") {
    fill(this.headline, words);
    fill(this.pace, pace);
    if (share == null) this.bar.removeAttribute("value");
    else this.bar.value = share;
  }
}
