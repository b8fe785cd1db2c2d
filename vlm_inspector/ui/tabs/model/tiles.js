// Which tiles one token needs: how much its loss rises when each is grey.

import { fill, h, number, placed } from "../../../render/static/dom.js";
import { heading, primaryButton, pushed } from "../../static/controls.js";
import { Job } from "./job.js";
import { fixed, quoted, signed, working } from "./words.js";

/** @import { Child } from "../../../render/static/dom.js" */
/** @import { PictureCache } from "../../../render/static/pictures.js" */
/** @import { Blank, JobState, ModelApi, ModelRequest, Scored, TileEffect, TokenScore } from "../../static/payloads.js" */

/** @typedef {{request: ModelRequest, row: Scored["row"], token: TokenScore}} Chosen */

const LEAST_SCALE = 0.5; // of loss; smaller rises stay faint, so that noise does not look like need

export class Tiles {
  /** @type {Chosen | null} */
  chosen = null;
  /** @type {TileEffect[]} */
  effects = [];
  /** @type {Map<string, HTMLElement>} By picture. */
  canvases = new Map();
  /** @type {Job | null} */
  job = null;

  action = primaryButton("", () => this.chosen && (this.job ? this.stop(this.chosen) : this.run(this.chosen)));
  words = h("p", { role: "status" });
  maps = h(".vi-maps");
  element = h(
    "section.vi-card.vi-tiles-card",
    heading("Which tiles matter?", pushed(this.action)),
    h(".vi-padded", { "data-testid": "tiles" }, this.words, this.maps),
  );

  /**
   * @param {ModelApi} api
   * @param {PictureCache} pictures
   * @param {() => void} onFailure
   */
  constructor(api, pictures, onFailure) {
    this.api = api;
    this.pictures = pictures;
    this.onFailure = onFailure;
  }

  /** @param {Chosen | null} chosen */
  choose(chosen) {
    const token = chosen?.token;
    if (token && token === this.chosen?.token) return;
    this.job?.stop();
    this.chosen = chosen;
    this.effects = [];
    this.canvases.clear();
    fill(this.maps);
    const how = h("span.vi-note", "Each tile is painted grey in turn, which takes one pass of the model a tile.");
    if (token) this.settle("For ", quoted(token.text), ` at position ${number(token.position)}. `, how);
    else this.settle(h("span.vi-note", "Choose a trained token, in the mask or the table."));
  }

  /** @param {Child[]} words */
  settle(...words) {
    this.job = null;
    this.action.hidden = !this.chosen;
    fill(this.action, "Try the tiles");
    fill(this.words, words);
  }

  /** @param {Chosen} chosen */
  stop({ token }) {
    this.job?.stop();
    this.settle(this.verdict(token), " It was stopped.");
  }

  /** @param {Chosen} chosen */
  async run({ request, row, token }) {
    const started = this.api.tiles({ ...request, position: token.position });
    const job = new Job(this.api, started, (state) => job === this.job && this.draw(row, state));
    this.job = job;
    fill(this.action, "Stop");
    this.draw(row, {});
    const error = await job.ended;
    if (job !== this.job) return;
    this.settle(error ? h("span.vi-bad", error) : this.verdict(token));
    if (error) this.onFailure();
  }

  /** @param {TokenScore} token */
  verdict({ text, loss }) {
    if (!this.effects.length) return "No tile was tried.";
    const tried = `${number(this.effects.length)} of ${number(this.effects[0].tiles)} tried.`;
    const meaning = "Each figure is its change with that part grey: the higher, the more it is needed.";
    return ["The loss of ", quoted(text), ` is ${fixed(loss, 2)}. ${meaning} ${tried}`];
  }

  /**
   * @param {Chosen["row"]} row
   * @param {JobState} state
   */
  draw(row, { ahead, effects = [] }) {
    this.effects = effects;
    const words = effects.length ? `${effects.length} of ${effects[0].tiles} tried…` : "Trying the first tile…";
    fill(this.words, working(words, ahead));
    for (const mark of this.maps.querySelectorAll(".vi-effect")) mark.remove();
    const scale = Math.max(LEAST_SCALE, ...effects.map(({ change }) => change));
    for (const { tile, change } of effects) {
      const style = `${placed(tile.box)};--vi-share:${(Math.max(0, change) / scale) * 70}%`;
      this.canvas(row, tile).append(h(".vi-effect", { style }, h("span.vi-number", signed(change))));
    }
  }

  /**
   * @param {Chosen["row"]} row
   * @param {Blank} tile
   */
  canvas(row, { media: index, frame }) {
    const key = `${index}/${frame}`;
    const drawn = this.canvases.get(key);
    if (drawn) return drawn;
    const media = row.media[index];
    const name = frame == null ? media.name : `frame ${media.frames?.[frame]}`;
    const image = h("img", { alt: name });
    this.pictures.get(media, index, frame ?? 0, null)?.then(
      (url) => image.setAttribute("src", url),
      () => {},
    ); // the viewer says why not
    const canvas = h(".vi-map", image);
    this.canvases.set(key, canvas);
    this.maps.append(h("figure", canvas, h("figcaption.vi-note", name)));
    return canvas;
  }
}
