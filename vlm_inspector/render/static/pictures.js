// The slicing grids: each picture as the trainer resizes and pads it, with its views numbered in token order.

import { counted, fill, h, Lazy, number, placed, range, scrollWithin } from "./dom.js";
import { HAIR, placeKey, totalOf, touches, viewBox, WHOLE } from "./sequence.js";

/** @import { Box, Child } from "./dom.js" */
/** @import { MarkLayers } from "./marks.js" */
/** @import { Area, DrawnMedia, Grid, Look, RowPayload } from "./payloads.js" */
/** @import { Place, Sequence, Stretch } from "./sequence.js" */
/** @typedef {HTMLElement & {place: Place, box: Box, tokens: string, columns: number}} Tile */

/**
 * Resolves to a URL for each frame of one image or video. A null size means a preview for the screen.
 * @typedef {(index: number, frames: number[], size: number[] | null, look: Look) => Promise<string[]>} LoadPictures
 */

const FRAMES_A_REQUEST = 8;
const REMEMBERED_PICTURES = 2000;

/**
 * @param {DrawnMedia} media
 * @param {number} frame
 * @param {number[] | null} size
 */
export const pictureKey = (media, frame, size) => `${media.key}/${frame}/${size ? size.join("x") : "screen"}`;

/** @param {Grid} grid */
const gridSize = (grid) => [grid.columns * grid.view_width, grid.rows * grid.view_height];

/** @param {Grid} grid */
export const viewsOf = (grid) => grid.columns * grid.rows;

/**
 * @param {number} width
 * @param {number} height
 */
const sized = (width, height) => `${width}\u00a0×\u00a0${height}`;

/**
 * @param {Pick<RowPayload, "media">} row
 * @param {number} index
 */
export const mediaTitle = (row, index) =>
  `${row.media[index].kind} ${row.media.slice(0, index + 1).filter(({ kind }) => kind === row.media[index].kind).length}`;

/** @param {Grid} grid */
export function contentSize(grid) {
  /** @type {(length: number, axis: number) => number} */
  const side = (length, axis) => Math.max(1, Math.round(length * (grid.content[axis + 2] - grid.content[axis])));
  return gridSize(grid).map(side);
}

/** @param {number} seconds */
export function clock(seconds) {
  if (seconds < 60) return `${seconds.toFixed(2)} s`;
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/**
 * A view's number within its picture, from 1, in the order that the encoder gets them.
 * @param {Grid[]} grids
 * @param {number} grid
 * @param {number} view
 */
export function viewNumber(grids, grid, view) {
  return grids.slice(0, grid).reduce((sum, earlier) => sum + viewsOf(earlier), view + 1);
}

/** Asks for each picture once, several frames at a time. */
export class PictureCache {
  /** @param {LoadPictures} load */
  constructor(load) {
    this.load = load;
    /** @type {Map<string, Promise<string>>} */
    this.urls = new Map();
  }

  /**
   * @param {DrawnMedia} media
   * @param {number} index
   * @param {number} at
   * @param {number[] | null} size
   */
  get(media, index, at, size) {
    const frames = (media.frames ?? [0]).slice(at, at + FRAMES_A_REQUEST);
    const missing = frames.filter((frame) => !this.urls.has(pictureKey(media, frame, size)));
    if (missing[0] === frames[0]) {
      if (this.urls.size > REMEMBERED_PICTURES) this.urls.clear();
      const loading = this.load(index, missing, size, media.look);
      const keys = missing.map((frame) => pictureKey(media, frame, size));
      for (const [place, key] of keys.entries())
        this.urls.set(
          key,
          loading.then((urls) => urls[place]),
        );
      loading.catch(() => {
        for (const key of keys) this.urls.delete(key);
      });
    }
    return this.urls.get(pictureKey(media, frames[0], size));
  }
}

export class PicturePane {
  /**
   * @param {LoadPictures} load
   * @param {MarkLayers} [marks]
   */
  constructor(load, marks) {
    this.marks = marks;
    /** @type {Element[]} */
    this.litMarks = [];
    this.element = h(".vi-scroll.vi-pictures", {
      tabindex: 0,
      role: "group",
      "aria-label": "Pictures",
      "data-testid": "pictures",
    });
    this.cache = new PictureCache(load);
    this.lazy = new Lazy(this.element);
    this.exact = false;
    this.signature = "";
    /** @type {Element[]} */
    this.patches = [];
    /** @type {Map<string, Element>} */
    this.grids = new Map();
    /** @type {Pick<RowPayload, "media">} */
    this.row = { media: [] };
    /** @type {Sequence | null} */
    this.sequence = null;
  }

  /**
   * @param {RowPayload} row
   * @param {Sequence | null} sequence
   */
  draw(row, sequence) {
    this.row = row;
    this.sequence = sequence;
    // An edit to the text moves positions but leaves the pictures as they are.
    const signature = JSON.stringify([this.exact, row.recipe.name, !sequence, row.media]);
    if (signature === this.signature) return;
    this.signature = signature;
    this.grids.clear();
    this.marks?.layers.clear();
    this.lazy.clear();
    this.element.classList.toggle("vi-exact", this.exact);
    const empty = h("p.vi-empty", "This row has no image or video.");
    fill(this.element, row.media.length ? row.media.map((media, index) => this.medium(media, index)) : empty);
    for (const first of [...this.lazy.waiting.keys()].slice(0, 2)) this.lazy.now(first);
  }

  /**
   * @param {DrawnMedia} media
   * @param {number} index
   */
  medium(media, index) {
    const length =
      media.kind === "video" && media.fps
        ? `, ${clock(media.frameCount / media.fps)} at ${+media.fps.toFixed(2)} fps`
        : "";
    const heading = h(
      ".vi-media-heading",
      h("b", mediaTitle(this.row, index)),
      h("bdi.vi-name", { title: media.name }, media.name),
      !media.problem && h("span.vi-push", sized(media.width, media.height) + length),
    );
    /** @param {...Child} body */
    const section = (...body) => h(".vi-medium", { "data-media": index }, heading, body);
    if (media.problem) return section(h("p.vi-empty.vi-bad", media.problem));
    const note = this.caveat(media, index);
    const pictures = range(media.frames?.length ?? 1).map((frame) => {
      const picture = h(".vi-picture", { "data-frame": frame });
      return this.lazy.later(picture, () => this.picture(picture, index, frame));
    });
    const film = `.vi-film${media.grids.length > 1 ? ".vi-wide" : ""}`;
    return section(
      note && h("p.vi-note", note),
      media.frames ? [this.timeline(media, media.frames, pictures), h(film, pictures)] : pictures,
    );
  }

  /**
   * @param {DrawnMedia} media
   * @param {number} index
   */
  caveat(media, index) {
    if (!media.used) return "The model gets nothing of this file.";
    if (!media.grids.length) return "How this trainer cuts the picture is not known.";
    const unmapped = this.sequence?.runs.some((run) => run.media === index && !run.patches);
    return unmapped && "The sizes of these views are known, but not which part of the picture each holds.";
  }

  /**
   * @param {DrawnMedia} media
   * @param {number[]} frames
   * @param {Element[]} pictures
   */
  timeline(media, frames, pictures) {
    /** @param {number} frame */
    const share = (frame) => frame / Math.max(1, media.frameCount - 1);
    /** @param {MouseEvent & {currentTarget: Element}} event */
    const seek = (event) => {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      const distances = frames.map((frame) => Math.abs(share(frame) - (event.clientX - left) / width));
      scrollWithin(this.element, pictures[distances.indexOf(Math.min(...distances))]);
    };
    const sampled = `${number(frames.length)} of ${counted(media.frameCount, "frame")} sampled`;
    const ticks = frames.map((frame) => h("i", { style: `left:${share(frame) * 100}%` }));
    return h(
      ".vi-timeline",
      { "data-testid": "timeline" },
      h(".vi-track", { onclick: seek }, ticks),
      h(".vi-axis", h("span", "0 s"), h("span", sampled), h("span", clock(media.frameCount / media.fps))),
    );
  }

  /**
   * @param {Element} element
   * @param {number} index
   * @param {number} frame
   */
  picture(element, index, frame) {
    const media = this.row.media[index];
    const whole = {
      name: "as stored",
      view_width: media.width,
      view_height: media.height,
      columns: 1,
      rows: 1,
      content: WHOLE,
    };
    const grids = media.grids.length ? media.grids : [whole];
    const figures = grids.map((grid, at) => this.figure(media, grid, { media: index, frame, grid: at }));
    const time =
      media.frames && h(".vi-time", h("b", clock(media.frames[frame] / media.fps)), `frame ${media.frames[frame]}`);
    fill(element, time, h(".vi-grids", figures));
  }

  /**
   * @param {DrawnMedia} media
   * @param {Grid} grid
   * @param {Place} place
   */
  figure(media, grid, place) {
    const [width, height] = gridSize(grid);
    const known = media.grids.length > 0;
    const image = h("img", { alt: `${media.name}, ${grid.name}`, style: placed(grid.content), draggable: "false" });
    const tiles = known ? range(viewsOf(grid)).map((view) => this.tile(media, grid, place, view)) : [];
    const canvas = h(
      ".vi-grid.vi-loading",
      { style: `aspect-ratio:${width}/${height}` },
      image,
      this.lattice(place),
      tiles,
      this.marks?.layer(place, grid.content),
    );
    this.grids.set(placeKey(place), canvas);
    const shape =
      viewsOf(grid) > 1 ? `${sized(grid.columns, grid.rows)} of ${sized(grid.view_width, grid.view_height)} = ` : "";
    const alike = known && tiles.every(({ tokens }) => tokens === tiles[0].tokens);
    const count = alike && h("span", tiles[0].tokens, tiles.length > 1 && " each");
    const caption = h("figcaption", h("span", h("b", grid.name), ` ${shape}${sized(width, height)}`), count);
    this.show(image, canvas, caption, place, this.exact && known ? contentSize(grid) : null);
    // Where the trainer crops, the picture reaches outside the grid, and that part is shown dimmed.
    const [left, top, right, bottom] = grid.content.map((share, side) => Math.max(0, side < 2 ? -share : share - 1));
    const [outerWidth, outerHeight] = [width * (1 + left + right), height * (1 + top + bottom)];
    const margins = [top * height, right * width, bottom * height, left * width].map(
      (pixels) => `${(pixels / outerWidth) * 100}%`,
    );
    const cropped = left + top + right + bottom > HAIR;
    const frame = cropped ? h(".vi-cropped", { style: `padding:${margins.join(" ")}` }, canvas) : canvas;
    const figure = h(
      "figure.vi-figure",
      { style: `--vi-width:${outerWidth};--vi-aspect:${outerWidth / outerHeight}` },
      frame,
      caption,
    );
    figure.classList.toggle("vi-unused", !known);
    figure.classList.toggle("vi-alike", alike);
    figure.classList.toggle("vi-minor", tiles.length === 1 && media.grids.length > 1);
    return figure;
  }

  /**
   * Where one view holds a whole picture, its only slicing is into the cells that become tokens.
   * @param {Place} place
   */
  lattice(place) {
    const { grids } = this.row.media[place.media];
    const patches = this.sequence?.blocksOn.get(placeKey(place))?.[0].block.patches;
    if (!patches || patches.pooled || grids.length > 1 || viewsOf(grids[0]) > 1) return null;
    const [across, down] = [patches.columns, patches.rows].map((count) => 100 / (count - patches.overhang));
    return h(".vi-lattice", { style: `background-size:${across}% ${down}%` });
  }

  /**
   * @param {HTMLImageElement} image
   * @param {Element} canvas
   * @param {Element} caption
   * @param {Place} place
   * @param {number[] | null} size
   */
  async show(image, canvas, caption, { media: index, frame }, size) {
    const media = this.row.media[index];
    try {
      let url = await this.cache.get(media, index, frame, size);
      if (!url && size) {
        caption.append(" (a preview: the exact pixels were not saved)");
        url = await this.cache.get(media, index, frame, null);
      }
      if (!url) throw new Error("This picture does not decode.");
      image.src = url;
    } catch (error) {
      image.remove();
      caption.append(h("span.vi-bad", /** @type {Error} */ (error).message));
    }
    canvas.classList.remove("vi-loading");
  }

  /**
   * @param {DrawnMedia} media
   * @param {Grid} grid
   * @param {Place} place
   * @param {number} view
   * @returns {Tile}
   */
  tile(media, grid, place, view) {
    const box = viewBox(grid, view);
    const stretches = this.sequence?.seeing(place, box) ?? [];
    const lost =
      stretches.length && !stretches.some(([start, stop]) => touches(this.sequence?.kept ?? [], start, stop));
    const count = counted(totalOf(stretches), this.sequence?.isFused(place) ? "shared token" : "token");
    const tokens = stretches.length || !media.written ? count : "no token is tied to it";
    const facts = [sized(grid.view_width, grid.view_height), tokens];
    const ordinal = viewNumber(media.grids, place.grid, view);
    const name = `${mediaTitle(this.row, place.media)}, ${grid.name}, view ${ordinal}${lost ? " cut" : ""}`;
    const tile = h(
      `button.vi-tile${lost ? ".vi-lost" : ""}`,
      { type: "button", style: placed(box), "aria-label": `${name}: ${facts.join(", ")}`, tabindex: view ? -1 : 0 },
      h("span.vi-number", `${ordinal}${lost ? " cut" : ""}`),
      h(
        "span.vi-facts",
        facts.map((fact) => h("span", fact)),
      ),
    );
    return Object.assign(tile, { place, box, tokens, columns: grid.columns });
  }

  /**
   * Lights these areas of the grids and the boxes that these tokens spell, and no others.
   * @param {Area[]} areas
   * @param {Stretch[]} stretches
   */
  light(areas, stretches = []) {
    const spelled = this.marks?.spelledBy(stretches) ?? [];
    for (const { media } of spelled) this.drawNow(media, 0);
    this.litMarks = this.marks?.light(spelled) ?? [];
    for (const mark of this.patches) mark.remove();
    for (const { media, frame } of areas) this.drawNow(media, frame);
    this.patches = areas.flatMap(
      (area) => this.grids.get(placeKey(area))?.appendChild(h(".vi-patch", { style: placed(area.box) })) ?? [],
    );
  }

  /**
   * @param {number} media
   * @param {number} frame
   */
  drawNow(media, frame) {
    const picture = this.element.querySelector(`[data-media="${media}"] [data-frame="${frame}"]`);
    if (picture) this.lazy.now(picture);
  }

  /** Scrolls to what is lit. Where not all of it fits, its start shows. */
  revealLit() {
    for (const mark of [this.patches.at(-1), this.patches[0], this.litMarks[0]])
      if (mark) scrollWithin(this.element, mark);
  }

  /** @param {number} media */
  reveal(media) {
    const medium = this.element.querySelector(`[data-media="${media}"]`);
    if (medium) scrollWithin(this.element, medium);
    return medium;
  }
}
