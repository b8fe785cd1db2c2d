// The token mask. Only the chunks near the screen are drawn, so a long row costs no more than a short one.

import { foldName } from "./details.js";
import { counted, fill, h, Lazy, NEAR, number, patch, range } from "./dom.js";
import { differenceMark, sideAt, sideName } from "./pairs.js";
import { itemAt, stride, touches } from "./sequence.js";
import { decoded, spelled } from "./spelling.js";

/** @import { Child } from "./dom.js" */
/** @import { RowPayload } from "./payloads.js" */
/** @import { Segment, Sequence, Stretch } from "./sequence.js" */
/** @typedef {HTMLElement & {start: number, stop: number, fold?: boolean}} Token  one token, or a fold */
/** @typedef {{start: number, stop: number, weight: number, parts: Segment[]}} Chunk */

const CHUNK_WEIGHT = 160;
const FOLD_WEIGHT = 8;

/**
 * Adds children made by `make(index)`, or drops the last ones, until there are `count`.
 * @param {Element} element
 * @param {number} count
 * @param {(index: number) => Element} make
 */
function resize(element, count, make) {
  for (let have = element.childElementCount; have > count; have--) element.lastChild?.remove();
  for (let have = element.childElementCount; have < count; have++) element.append(make(have));
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function takePositions(old, fresh) {
  if ("start" in fresh && "stop" in fresh) Object.assign(old, { start: fresh.start, stop: fresh.stop });
  else
    fresh.childNodes.forEach((child, index) => {
      takePositions(old.childNodes[index], child);
    });
}

/** @param {Element} element */
const tokensIn = (element) => /** @type {Token[]} */ ([...element.querySelectorAll(".vi-token")]);

export class TokenPane {
  /** @type {(Chunk & {element: HTMLElement})[]} */
  chunks = [];
  /** @type {Stretch[]} */
  lit = [];
  /** @type {Set<number>} */
  unfolded = new Set();
  /** @type {WeakMap<Element, string>} */
  headings = new WeakMap();
  /** @type {{row: RowPayload, sequence: Sequence} | null} */
  drawn = null;

  constructor() {
    this.element = h(".vi-scroll.vi-tokens", {
      tabindex: 0,
      role: "group",
      "aria-label": "Tokens. Arrow keys move, Enter unfolds, Escape clears.",
      "data-testid": "tokens",
    });
    this.lazy = new Lazy(this.element);
  }

  get row() {
    return this.encoded.row;
  }

  get sequence() {
    return this.encoded.sequence;
  }

  get encoded() {
    if (!this.drawn) throw new Error("No tokens are drawn.");
    return this.drawn;
  }

  /**
   * The elements of turns and chunks are reused, so an edit repaints only the tokens that it changed.
   * @param {RowPayload} row
   * @param {Sequence | null} sequence
   */
  draw(row, sequence) {
    this.light([]);
    const inSight = this.putAwayUnseen();
    this.drawn = sequence && { row, sequence };
    this.chunks = [];
    this.lazy.clear();
    /** @type {Segment[][]} */
    const turns = [];
    for (const segment of sequence?.segments ?? []) {
      const startsSide = segment.start === row.pair?.chosen.fullLength;
      if (startsSide || turns.at(-1)?.[0].turn !== segment.turn) turns.push([]);
      turns.at(-1)?.push(segment);
    }
    resize(this.element, turns.length, () => h(".vi-turn", h(".vi-turn-heading"), h("div")));
    for (const [index, segments] of turns.entries()) this.turn(this.element.children[index], segments);
    let weight = 0;
    for (const chunk of this.chunks) {
      if (inSight.has(chunk.element) || (!inSight.size && weight < 2 * CHUNK_WEIGHT)) this.lazy.now(chunk.element);
      weight += chunk.weight + FOLD_WEIGHT;
    }
  }

  /** Empties the chunks that are far from the screen, keeping their heights. Returns the others. */
  putAwayUnseen() {
    const pane = this.element.getBoundingClientRect();
    const drawn = this.chunks.map(({ element }) => element).filter((element) => element.firstChild);
    const inSight = new Set();
    const boxes = drawn.map((element) => element.getBoundingClientRect());
    for (const [index, element] of drawn.entries()) {
      const { top, bottom, height } = boxes[index];
      if (bottom >= pane.top - NEAR && top <= pane.bottom + NEAR) inSight.add(element);
      else fill(element).style.minHeight = `${height}px`;
    }
    return inSight;
  }

  /**
   * @param {Element} element
   * @param {Segment[]} segments
   */
  turn({ children: [heading, body] }, segments) {
    const [{ start, turn }, { stop }] = [segments[0], segments[segments.length - 1]];
    const role = this.row.roles[turn];
    const { pair } = this.row;
    const side = sideAt(pair, start);
    const place = pair && side === "rejected" ? turn - pair.turns : turn;
    const signature = JSON.stringify([role, place, side, stop - start]);
    if (signature !== this.headings.get(heading)) {
      const count = h("span.vi-push", counted(stop - start, "token"));
      fill(heading, sideName(side), h("b", role ?? "added by the trainer"), role != null && `turn ${place + 1}`, count);
      this.headings.set(heading, signature);
    }
    const chunks = this.chunked(segments);
    /** @param {number} index */
    const guessHeight = (index) => `min-height:${Math.ceil(chunks[index].weight / 12) * 26}px`;
    resize(body, chunks.length, (index) => h(".vi-chunk", { style: guessHeight(index) }));
    chunks.forEach((chunk, index) => {
      const element = /** @type {HTMLElement} */ (body.children[index]);
      this.chunks.push({ ...chunk, element });
      this.lazy.later(element, () => this.drawChunk(element, chunk.parts));
    });
  }

  /** @param {Segment[]} segments */
  chunked(segments) {
    /** @type {Chunk[]} */
    const chunks = [];
    for (const segment of segments) {
      for (let start = segment.start, stop = start; start < segment.stop; start = stop) {
        if ((chunks.at(-1)?.weight ?? Infinity) >= CHUNK_WEIGHT) chunks.push({ start, stop, weight: 0, parts: [] });
        const chunk = chunks[chunks.length - 1];
        stop = segment.fold ? segment.stop : this.chunkEnd(start + CHUNK_WEIGHT - chunk.weight, segment.stop);
        chunk.weight += segment.fold ? FOLD_WEIGHT : stop - start;
        chunk.parts.push({ ...segment, start, stop });
        chunk.stop = stop;
      }
    }
    return chunks;
  }

  /**
   * A chunk ends a line, so it ends after a newline if one is near, and else between whole characters.
   * @param {number} earliest
   * @param {number} limit
   */
  chunkEnd(earliest, limit) {
    let whole;
    for (let end = earliest; end < Math.min(earliest + 40, limit); end++) {
      const piece = this.sequence.pieceAt(end - 1);
      if (typeof piece !== "string") continue;
      if (piece.includes("\n")) return end;
      whole ??= end;
    }
    return limit <= earliest + 40 ? limit : (whole ?? earliest);
  }

  /**
   * @param {Element} element
   * @param {Segment[]} parts
   */
  drawChunk(element, parts) {
    element.removeAttribute("style");
    patch(
      element,
      parts.map((part) => (part.fold ? this.fold(part) : this.text(part))),
      takePositions,
    );
  }

  /** @param {Segment} segment */
  text({ start, stop }) {
    const nodes = [];
    for (let position = start; position < stop; position++) {
      nodes.push(this.cutMark(position), differenceMark(this.row, position));
      const piece = this.sequence.pieceAt(position);
      const character = typeof piece === "string" ? null : this.character(position, stop);
      if (character) {
        nodes.push(character.element);
        position += character.count - 1;
      } else {
        nodes.push(this.token("span.vi-token", position, position + 1, spelled(piece)));
        if (typeof piece === "string") nodes.push(piece.match(/\n/g)?.map(() => h("br")));
      }
    }
    return nodes;
  }

  /**
   * Tokens that only together spell something: its glyph once, over a hex cell for each.
   * @param {number} start
   * @param {number} limit
   */
  character(start, limit) {
    const pieces = [];
    for (let position = start; position < Math.min(limit, start + 12); position++) {
      const piece = this.sequence.pieceAt(position);
      if (typeof piece === "string") return null;
      pieces.push(piece);
      const glyph = decoded(pieces.flat());
      if (glyph == null) continue;
      const cells = pieces.map((bytes, step) =>
        this.token("span.vi-token", start + step, start + step + 1, spelled(bytes)),
      );
      return { count: pieces.length, element: h("span.vi-character", h("span", spelled(glyph)), h("span", cells)) };
    }
    return null;
  }

  /** @param {number} position */
  cutMark(position) {
    const kept = this.sequence.isKept(position);
    if (position ? kept === this.sequence.isKept(position - 1) : kept) return null;
    return h(".vi-cut-mark", kept ? "kept from here" : "cut from here: the model never sees this");
  }

  /** @param {Segment} segment */
  fold({ start, stop }) {
    const name = foldName(this.row, this.sequence, start);
    const pill = this.token("span.vi-token.vi-pill.vi-media", start, stop, name, h("b", number(stop - start)));
    pill.setAttribute("role", "button");
    pill.fold = true;
    this.setOpen(pill, false);
    const holder = h("span", this.cutMark(start), pill);
    if (this.unfolded.has(start)) this.setOpen(pill, true);
    return holder;
  }

  /** @param {Token} pill */
  toggle(pill) {
    const open = !this.unfolded.delete(pill.start);
    if (open) this.unfolded.add(pill.start);
    this.setOpen(pill, open);
  }

  /**
   * @param {Token} pill
   * @param {boolean} open
   */
  setOpen(pill, open) {
    pill.setAttribute("aria-expanded", String(open));
    if (!open) return pill.nextSibling?.remove();
    const cells = range(pill.stop - pill.start).map((step) =>
      this.token("span.vi-token.vi-cell.vi-media", pill.start + step, pill.start + step + 1),
    );
    // Laid out as they lie on the picture, where that fits.
    const block = itemAt(this.sequence.blocks, pill.start);
    const across = block?.start === pill.start && !block.patches.pooled && stride(block.patches);
    const style = across && across <= 72 && `grid-template-columns:repeat(${across},minmax(0,14px))`;
    pill.after(h(".vi-cells", { style }, cells));
  }

  /**
   * @param {string} selector
   * @param {number} start
   * @param {number} stop
   * @param {...Child} children
   * @returns {Token}
   */
  token(selector, start, stop, ...children) {
    const { sequence } = this;
    const element = Object.assign(h(selector, ...children), { start, stop });
    /** @type {(name: string, holds: boolean) => void} */
    const mark = (name, holds) => holds && element.classList.add(name);
    mark("vi-trained", sequence.isTrained(start));
    mark("vi-thought", touches(sequence.thoughts, start, stop));
    mark("vi-cut", !sequence.isKept(start));
    mark("vi-special", sequence.special.has(sequence.idAt(start)));
    mark("vi-retargeted", start in sequence.retargets);
    mark("vi-lit", touches(this.lit, start, stop));
    const findings = sequence.findingsAt(start).filter((finding) => finding.severity !== "note");
    mark("vi-found", findings.length > 0);
    const starting = findings.find(({ positions, caused_by }) => !caused_by && positions[0][0] === start);
    if (starting && children.length) element.dataset.code = starting.code;
    const { overlay } = this.row;
    const value = overlay?.values[start];
    if (overlay && value != null && stop - start === 1) {
      mark("vi-heat", true);
      element.style.setProperty("--vi-share", `${Math.min(1, value / overlay.ceiling) * 100}%`);
    }
    return element;
  }

  /** @param {Stretch[]} stretches */
  light(stretches) {
    if (stretches === this.lit || stretches.length + this.lit.length === 0) return;
    this.lit = stretches;
    for (const element of tokensIn(this.element)) {
      element.classList.toggle("vi-lit", touches(stretches, element.start, element.stop));
    }
  }

  /**
   * The elements of the chunk that holds a position, which is drawn if need be.
   * @param {number} position
   */
  around(position) {
    const chunk = itemAt(this.chunks, position);
    if (!chunk) return [];
    this.lazy.now(chunk.element);
    return tokensIn(chunk.element);
  }

  /** @param {number} position */
  elementAt(position) {
    return this.around(position).findLast(({ start, stop }) => start <= position && position < stop);
  }

  /**
   * Where a key leads from a token, or from the pane itself.
   * @param {Token | null} token
   * @param {string} key
   */
  neighbour(token, key) {
    if (key === "End") return this.elementAt(this.sequence.fullLength - 1);
    if (key === "Home" || !token) return this.around(0)[0];
    const chunk = itemAt(this.chunks, token.start) ?? token;
    const near = [...this.around(chunk.start - 1), ...this.around(chunk.start), ...this.around(chunk.stop)];
    const at = near.indexOf(token);
    const onward = key === "ArrowRight" || key === "ArrowDown" ? near.slice(at + 1) : near.slice(0, at).reverse();
    if (key === "ArrowLeft" || key === "ArrowRight") return onward[0];
    const from = token.getBoundingClientRect();
    let best;
    for (const element of onward) {
      const { top, bottom, left } = element.getBoundingClientRect();
      if (top < from.bottom && bottom > from.top) continue;
      if (best && Math.abs(bottom - best.bottom) > 6) break;
      const distance = Math.abs(left - from.left);
      if (!best || distance < best.distance) best = { element, bottom, distance };
    }
    return best?.element;
  }
}
