// Which tiles one token needs: how much its loss rises when each is grey.

const LEAST_SCALE = 0.5; // of loss; smaller rises stay faint, so that noise does not look like need

class Tiles {
  constructor(pictures, onFailure) {
    Object.assign(this, { pictures, onFailure });
    this.action = button("", () => (this.job ? this.stop() : this.run()), ".vi-push.vi-primary");
    this.words = h("p", { role: "status" });
    this.maps = h(".vi-maps");
    this.element = card(".vi-tiles-card", "Which tiles matter?", this.action, h(".vi-padded", { "data-testid": "tiles" }, this.words, this.maps));
  }

  /** `token` is one of a score's, or null. */
  choose(request, row, token) {
    if (token && token === this.token) return;
    this.job?.stop();
    Object.assign(this, { request, row, token, effects: [], figures: new Map() });
    fill(this.maps);
    const how = "Each tile is painted grey in turn, which takes one pass of the model a tile.";
    this.settle(token ? ["For ", quoted(token.text), ` at position ${number(token.position)}. `, h("span.vi-note", how)] : h("span.vi-note", "Choose a trained token, in the mask or the table."));
  }

  settle(...words) {
    this.job = null;
    this.action.hidden = !this.token;
    fill(this.action, "Try the tiles");
    fill(this.words, words);
  }

  stop() {
    this.job.stop();
    this.settle(this.verdict(), " It was stopped.");
  }

  async run() {
    const job = (this.job = new Job(api.tiles, { ...this.request, position: this.token.position }, (state) => job === this.job && this.draw(state)));
    fill(this.action, "Stop");
    this.draw({});
    const error = await job.ended;
    if (job !== this.job) return;
    this.settle(error ? h("span.vi-bad", error) : this.verdict());
    if (error) this.onFailure();
  }

  verdict() {
    if (!this.effects.length) return "No tile was tried.";
    const tried = `${number(this.effects.length)} of ${number(this.effects[0].tiles)} tried.`;
    return ["The loss of ", quoted(this.token.text), ` is ${fixed(this.token.loss, 2)}. Each figure is its change with that part grey: the higher, the more it is needed. ${tried}`];
  }

  draw({ ahead, effects = [] }) {
    this.effects = effects;
    fill(this.words, working(effects.length ? `${effects.length} of ${effects[0].tiles} tried…` : waiting(ahead, "Trying the first tile…")));
    for (const mark of this.maps.querySelectorAll(".vi-effect")) mark.remove();
    const scale = Math.max(LEAST_SCALE, ...effects.map(({ change }) => change));
    for (const { tile, change } of effects) {
      const style = `${vi.placed(tile.box)};--vi-share:${(Math.max(0, change) / scale) * 70}%`;
      this.canvas(tile).append(h(".vi-effect", { style }, h("span.vi-number", signed(change))));
    }
  }

  canvas({ media: index, frame }) {
    const key = `${index}/${frame}`;
    if (!this.figures.has(key)) {
      const media = this.row.media[index];
      const name = frame == null ? media.name : `frame ${media.frames[frame]}`;
      const image = h("img", { alt: name });
      this.pictures.get(media, index, frame ?? 0, null).then((url) => (image.src = url), () => {}); // the viewer says why not
      this.figures.set(key, h(".vi-map", image));
      this.maps.append(h("figure", this.figures.get(key), h("figcaption.vi-note", name)));
    }
    return this.figures.get(key);
  }
}
