// Boxes and points on the slicing grids, and the switch that reads their numbers in another frame.

import { counted, fill, h, number, placed } from "./dom.js";

/** @import { Box } from "./dom.js" */
/** @import { MarkPayload, MarksPayload } from "./payloads.js" */
/** @import { Place, Stretch } from "./sequence.js" */
/** @typedef {HTMLElement & {mark: MarkPayload}} DrawnMark */

const SVG = "http://www.w3.org/2000/svg";
const SLACK = 1e-9;

/** @param {number} share */
const ontoPicture = (share) => Math.min(1, Math.max(0, share));

/**
 * The rectangle around a mark. What lies outside the picture is drawn on its edge.
 * @param {number[]} shares  x and y in turn
 * @returns {Box}
 */
export function boundsOf(shares) {
  const [xs, ys] = [0, 1].map((axis) => shares.filter((_, at) => at % 2 === axis).map(ontoPicture));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/**
 * @param {MarkPayload} mark
 * @param {number[]} shares
 */
export function misfitOf(mark, shares) {
  if (mark.shape === "box" && (shares[0] > shares[2] || shares[1] > shares[3])) return "inverted";
  return shares.some((share) => share < -SLACK || share > 1 + SLACK) ? "outside" : "";
}

/**
 * @param {"polygon" | "polyline"} tag
 * @param {number[]} shares
 */
function outline(tag, shares) {
  const [drawing, line] = ["svg", tag].map((name) => document.createElementNS(SVG, name));
  drawing.setAttribute("viewBox", "0 0 1 1");
  drawing.setAttribute("preserveAspectRatio", "none");
  drawing.setAttribute("aria-hidden", "true");
  line.setAttribute("points", shares.join(" "));
  drawing.append(line);
  return drawing;
}

export class MarkLayers {
  /** @type {MarksPayload | null} */
  payload = null;
  /** @type {number | null} */
  frame = null;
  /** @type {Map<Element, Place>} */
  layers = new Map();

  /** @param {() => void} onSwitch */
  constructor(onSwitch) {
    const onchange = () => {
      this.frame = this.menu.value ? Number(this.menu.value) : null;
      this.redraw();
      onSwitch();
    };
    /** @type {HTMLSelectElement} */
    this.menu = h("select.vi-input", { onchange, "data-testid": "frame" });
    this.status = h("span", { role: "status" });
    this.element = h(".vi-frames", { hidden: "" }, h("label", "Read coordinates as", this.menu), this.status);
  }

  /** @param {MarksPayload | null} payload */
  draw(payload) {
    const isNew = !payload || !this.payload || payload.wanted !== this.payload.wanted;
    this.payload = payload;
    this.element.hidden = !payload;
    if (payload && isNew) {
      this.frame = payload.wanted;
      const options = payload.frames.map((name, at) =>
        h("option", { value: String(at) }, at === payload.wanted ? `${name} (the model's)` : name),
      );
      fill(this.menu, payload.wanted === null && h("option", { value: "" }, "choose a frame"), options);
      this.menu.value = String(this.frame ?? "");
    }
    this.redraw();
  }

  /**
   * A layer that covers the picture within one grid.
   * @param {Place} place
   * @param {Box} content
   */
  layer(place, content) {
    const layer = h(".vi-marks", { style: placed(content) });
    this.layers.set(layer, place);
    return fill(layer, this.shapes(place));
  }

  redraw() {
    for (const [layer, place] of this.layers) fill(layer, this.shapes(place));
    fill(this.status, this.payload && this.summary(this.payload));
  }

  /** @param {MarksPayload} payload */
  summary({ marks, total, wanted }) {
    const unknown = wanted === null ? "This model's frame is not known. " : "";
    if (!marks.some((mark) => this.sharesOf(mark))) return `${unknown}Nothing is drawn.`;
    const misfits = marks.filter((mark) => misfitOf(mark, this.sharesOf(mark) ?? [])).length;
    const drawn = `${total > marks.length ? `The first ${number(marks.length)} of ` : ""}${counted(total, "mark")}`;
    return `${unknown}${drawn}${misfits ? `, ${number(misfits)} outside or inverted` : ""}`;
  }

  /** @param {MarkPayload} mark */
  sharesOf(mark) {
    return this.frame === null ? null : mark.places[this.frame];
  }

  /** @param {Place} place */
  shapes(place) {
    const marks = this.payload?.marks.filter(({ media }) => media === place.media) ?? [];
    return marks.map((mark, at) => {
      const shares = this.sharesOf(mark);
      const from = mark.endsDrag && at > 0 && this.sharesOf(marks[at - 1]);
      return (
        shares && [
          mark.shape === "polygon" && outline("polygon", shares),
          from && outline("polyline", [...from, ...shares]),
          this.button(mark, shares, place),
        ]
      );
    });
  }

  /**
   * @param {MarkPayload} mark
   * @param {number[]} shares
   * @param {Place} place
   * @returns {DrawnMark}
   */
  button(mark, shares, place) {
    const [bounds, misfit] = [boundsOf(shares), misfitOf(mark, shares)];
    const [left, top, right, bottom] = bounds;
    const smallerOnTop = Math.round(1000 * (1 - (right - left) * (bottom - top)));
    const caption = [mark.endsDrag ? "" : mark.label, misfit].filter(Boolean).join(": ");
    const button = h(
      `button.vi-shape.vi-as-${mark.shape}`,
      {
        type: "button",
        style: `${placed(bounds)};z-index:${smallerOnTop}`,
        "aria-label": this.name(mark),
        tabindex: place.grid ? -1 : 0,
      },
      caption && h("bdi", caption),
    );
    button.classList.toggle("vi-misfit", Boolean(misfit));
    button.classList.toggle("vi-at-top", top < 0.08);
    button.classList.toggle("vi-at-right", left > 0.7);
    return Object.assign(button, { mark });
  }

  /** @param {MarkPayload} mark */
  name(mark) {
    const misfit = misfitOf(mark, this.sharesOf(mark) ?? []);
    return [`${mark.shape} (${mark.numbers.join(", ")})`, mark.label, misfit].filter(Boolean).join(", ");
  }

  /** @param {MarkPayload} mark */
  describe(mark) {
    const frame = this.payload?.frames[this.frame ?? 0];
    return [h(".vi-line", h("b", this.name(mark))), h(".vi-line", `In turn ${mark.turn + 1}, read as ${frame}.`)];
  }

  /**
   * The marks whose numbers these tokens spell.
   * @param {Stretch[]} stretches
   */
  spelledBy(stretches) {
    const marks = this.payload?.marks ?? [];
    return marks.filter(
      ({ tokens }) => tokens && stretches.some(([start, stop]) => start < tokens[1] && tokens[0] < stop),
    );
  }

  /** @param {MarkPayload[]} marks */
  light(marks) {
    const drawn = [...this.layers.keys()].flatMap((layer) => [...layer.querySelectorAll(".vi-shape")]);
    return /** @type {DrawnMark[]} */ (drawn).filter((each) =>
      each.classList.toggle("vi-lit", marks.includes(each.mark)),
    );
  }
}
