// The token mask. Only the chunks near the screen are drawn, so a long row costs no more than a short one.

const CHUNK_WEIGHT = 240;
const FOLD_WEIGHT = 8;
const WHITESPACE = { " ": "space", "\t": "tab", "\n": "newline" };
const UNSEEN = /([\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

const hex = (value, digits) => value.toString(16).toUpperCase().padStart(digits, "0");

/** A token's text as nodes. White space keeps its character, for copying, and CSS draws its mark. */
function spelled(piece) {
  if (typeof piece !== "string") return h("span.vi-hex", piece.map((byte) => hex(byte, 2)).join(" "));
  return piece.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part || null;
    if (part in WHITESPACE) return h(`span.vi-${WHITESPACE[part]}`, part === "\n" ? null : part);
    return h("span.vi-hex", `U+${hex(part.codePointAt(0), 4)}`);
  });
}

function decoded(bytes) {
  try {
    return strictUtf8.decode(Uint8Array.from(bytes));
  } catch {
    return null;
  }
}

class TokenPane {
  constructor() {
    this.element = h(".vi-scroll.vi-tokens", {
      tabindex: 0,
      role: "group",
      "aria-label": "Tokens. Arrow keys move, Enter unfolds, Escape clears.",
      "data-testid": "tokens",
    });
    this.lazy = new Lazy(this.element);
    this.unfolded = new Set();
    this.lit = [];
  }

  draw(row, sequence) {
    Object.assign(this, { row, sequence, chunks: [], lit: [] });
    const scrolled = this.element.scrollTop;
    this.lazy.clear();
    if (!sequence?.fullLength) return fill(this.element, h("p.vi-empty", "The trainer makes no tokens of this row."));
    const turns = [];
    for (const segment of sequence.segments) {
      if (turns.at(-1)?.[0].turn !== segment.turn) turns.push([]);
      turns.at(-1).push(segment);
    }
    fill(this.element, turns.map((segments) => this.turn(segments)));
    let weight = 0;
    for (const chunk of this.chunks) {
      if (weight < 2 * CHUNK_WEIGHT) this.lazy.now(chunk.element);
      weight += chunk.weight + FOLD_WEIGHT;
    }
    if (scrolled) this.element.scrollTop = scrolled;
  }

  turn(segments) {
    const [{ start, turn }, { stop }] = [segments[0], segments.at(-1)];
    const role = this.row.roles[turn];
    const heading = h(".vi-turn-heading", h("b", role ?? "added by the trainer"), role != null && `turn ${turn + 1}`);
    heading.append(h("span.vi-push", counted(stop - start, "token")));
    return h(".vi-turn", { "data-turn": turn }, heading, this.chunked(segments).map((chunk) => this.chunk(chunk)));
  }

  chunked(segments) {
    const chunks = [];
    for (const segment of segments) {
      for (let start = segment.start, stop; start < segment.stop; start = stop) {
        if (!(chunks.at(-1)?.weight < CHUNK_WEIGHT)) chunks.push({ start, weight: 0, parts: [] });
        const chunk = chunks.at(-1);
        stop = segment.fold ? segment.stop : this.chunkEnd(start + CHUNK_WEIGHT - chunk.weight, segment.stop);
        chunk.weight += segment.fold ? FOLD_WEIGHT : stop - start;
        chunk.parts.push({ ...segment, start, stop });
        chunk.stop = stop;
      }
    }
    return chunks;
  }

  /** A chunk ends a line, so it ends after a newline if one is near, and else between whole characters. */
  chunkEnd(earliest, limit) {
    const near = range(Math.max(0, Math.min(40, limit - earliest))).map((step) => earliest + step);
    const after = (test) => near.find((position) => test(this.sequence.pieceAt(position - 1)));
    return after((piece) => piece.includes("\n")) ?? after((piece) => typeof piece === "string") ?? Math.min(earliest, limit);
  }

  chunk(chunk) {
    chunk.element = h(".vi-chunk", { style: `min-height:${Math.ceil(chunk.weight / 12) * 26}px` });
    this.chunks.push(chunk);
    return this.lazy.later(chunk.element, () => {
      chunk.element.removeAttribute("style");
      fill(chunk.element, chunk.parts.map((part) => (part.fold ? this.fold(part) : this.text(part))));
    });
  }

  text({ start, stop }) {
    const nodes = [];
    for (let position = start; position < stop; position++) {
      nodes.push(this.cutMark(position));
      const piece = this.sequence.pieceAt(position);
      const character = typeof piece === "string" ? null : this.character(position, stop);
      if (character) {
        nodes.push(character.element);
        position += character.count - 1;
      } else {
        nodes.push(this.token("span.vi-token", position, position + 1, spelled(piece)));
        if (piece.includes("\n")) nodes.push(piece.match(/\n/g).map(() => h("br")));
      }
    }
    return nodes;
  }

  /** Tokens that only together spell something: its glyph once, over a hex cell for each. */
  character(start, limit) {
    const pieces = [];
    for (let position = start; position < Math.min(limit, start + 12); position++) {
      const piece = this.sequence.pieceAt(position);
      if (typeof piece === "string") return null;
      pieces.push(piece);
      const glyph = decoded(pieces.flat());
      if (glyph == null) continue;
      const cells = pieces.map((bytes, step) => this.token("span.vi-token", start + step, start + step + 1, spelled(bytes)));
      return { count: pieces.length, element: h("span.vi-character", h("span", spelled(glyph)), h("span", cells)) };
    }
    return null;
  }

  cutMark(position) {
    const kept = this.sequence.isKept(position);
    if (position ? kept === this.sequence.isKept(position - 1) : kept) return null;
    return h(".vi-cut-mark", kept ? "kept from here" : "cut from here: the model never sees this");
  }

  fold({ start, stop, fold }) {
    const name = fold === "padding" ? "pad" : foldName(this.row, this.sequence, start);
    const pill = this.token(`span.vi-token.vi-pill.vi-${fold}`, start, stop, name, h("b", number(stop - start)));
    pill.setAttribute("role", "button");
    pill.fold = fold;
    this.setOpen(pill, false);
    const holder = h("span", this.cutMark(start), pill);
    if (this.unfolded.has(start)) this.setOpen(pill, true);
    return holder;
  }

  toggle(pill) {
    const open = !this.unfolded.delete(pill.start);
    if (open) this.unfolded.add(pill.start);
    this.setOpen(pill, open);
  }

  setOpen(pill, open) {
    pill.setAttribute("aria-expanded", open);
    if (!open) return pill.nextSibling?.remove();
    const cells = range(pill.stop - pill.start).map((step) =>
      this.token(`span.vi-token.vi-cell.vi-${pill.fold}`, pill.start + step, pill.start + step + 1),
    );
    // Laid out as they lie on the picture, where that fits.
    const block = itemAt(this.sequence.blocks, pill.start);
    const across = block?.start === pill.start && !block.patches.pooled && block.patches.columns + block.patches.newline;
    const style = across && across <= 72 && `grid-template-columns:repeat(${across},minmax(0,14px))`;
    pill.after(h(".vi-cells", { style }, cells));
  }

  token(selector, start, stop, ...children) {
    const { sequence } = this;
    const element = Object.assign(h(selector, { "data-position": start }, ...children), { start, stop });
    const mark = (name, holds) => holds && element.classList.add(name);
    mark("vi-trained", sequence.isTrained(start));
    mark("vi-cut", !sequence.isKept(start));
    mark("vi-special", sequence.special.has(sequence.idAt(start)));
    mark("vi-retargeted", start in sequence.retargets);
    mark("vi-lit", touches(this.lit, start, stop));
    const findings = sequence.findingsAt(start).filter((finding) => finding.severity !== "note");
    mark("vi-found", findings.length);
    const starting = findings.find(({ positions, caused_by }) => !caused_by && positions[0][0] === start);
    if (starting && children.length) element.dataset.code = starting.code;
    const value = this.row.overlay?.values[start];
    if (value != null && stop - start === 1) {
      mark("vi-heat", true);
      element.style.setProperty("--vi-share", `${Math.min(1, value / this.row.overlay.ceiling) * 100}%`);
    }
    return element;
  }

  light(stretches) {
    if (stretches === this.lit) return;
    this.lit = stretches;
    for (const element of this.element.querySelectorAll(".vi-token")) {
      element.classList.toggle("vi-lit", touches(stretches, element.start, element.stop));
    }
  }

  /** The elements of the chunk that holds a position, which is drawn if need be. */
  around(position) {
    const chunk = itemAt(this.chunks, position);
    if (!chunk) return [];
    this.lazy.now(chunk.element);
    return [...chunk.element.querySelectorAll(".vi-token")];
  }

  elementAt(position) {
    return this.around(position).findLast(({ start, stop }) => start <= position && position < stop);
  }

  /** Where a key leads from a token, or from the pane itself. */
  neighbour(token, key) {
    if (key === "End") return this.elementAt(this.sequence.fullLength - 1);
    if (key === "Home" || !token) return this.around(0)[0];
    const chunk = itemAt(this.chunks, token.start);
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
