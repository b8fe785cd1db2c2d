// What the parts of the Model tab share.

const { h, fill, app, number, counted } = vi;

const button = (label, onclick, classes = "") => h(`button.vi-button${classes}`, { type: "button", onclick }, label);
const card = (classes, title, tools, ...body) => h(`section.vi-card${classes}`, h(".vi-card-heading", h("h2", title), tools), body);
const quoted = (text) => h("code.vi-quote", vi.spelled(text));
const fixed = (value, digits = 3) => value?.toFixed(digits) ?? "not finite";
const signed = (value) => (value == null ? fixed(value) : `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`);
const waiting = (ahead, otherwise) => (ahead ? `Waiting for ${counted(ahead, "other request")}…` : otherwise);
const working = (...words) => h("span.vi-working", words);

/** Long work on the server. `onState` gets each new state. `ended` resolves to why it failed, or to null. */
class Job {
  constructor(call, request, onState = () => {}) {
    this.name = call(request);
    this.ended = this.follow(onState).catch((error) => error.message);
  }

  async follow(onState) {
    const name = await this.name;
    for (;;) {
      const { done, state, error } = await api.follow(name);
      if (state) onState(state);
      if (done) return error;
    }
  }

  stop() {
    this.stopped = true;
    this.name.then(api.stop).catch(() => {}); // a job that nobody follows stops by itself
  }
}
