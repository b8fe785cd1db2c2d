// The chat. The browser holds it, and sends all of it with each question.

const SETTINGS = {
  max_new_tokens: ["Most new tokens", { min: 1, max: data.longest, required: "" }],
  temperature: ["Temperature", { min: 0, max: 100, step: "any", required: "" }],
  top_p: ["Top p", { min: 0.001, max: 1, step: "any", required: "" }],
  seed: ["Seed", { min: 0, max: Number.MAX_SAFE_INTEGER, placeholder: "random" }],
};

class Chat {
  /** `onFailure` is called after a request has failed. */
  constructor(onFailure) {
    this.onFailure = onFailure;
    this.log = h(".vi-scroll.vi-chat-log", { tabindex: 0, role: "log", "aria-label": "Chat", "data-testid": "chat" });
    this.alert = h(".vi-alert", { role: "alert", "data-testid": "chat-error" });
    this.box = h("textarea.vi-input", { "aria-label": "Your question", placeholder: "Ask about this sample", rows: 1, onkeydown: (event) => this.press(event) });
    this.action = h("button.vi-button.vi-primary");
    this.fields = Object.entries(SETTINGS).map(([name, [label, limits]]) =>
      h("label.vi-setting", h("span.vi-note", label), h("input.vi-input", { type: "number", name, value: data.sampling[name] ?? "", ...limits })),
    );
    this.settings = h("details.vi-sampling", h("summary.vi-note", "Sampling"), h("div", this.fields, h("p.vi-note", "Temperature 0 takes the likeliest token.")));
    const onsubmit = (event) => (event.preventDefault(), this.job ? this.job.stop() : this.send());
    this.form = h("form.vi-composer", { onsubmit, novalidate: "" }, this.alert, this.box, this.action, this.settings);
    this.again = button("New chat", () => (this.clear(), this.box.focus()), ".vi-push");
    this.element = card(".vi-pane.vi-chat", "Chat", this.again, this.log, this.form);
    this.clear();
  }

  /** A chat lasts through edits to the text, but not into other pictures or another model. */
  follow(request, { row, question }) {
    const subject = JSON.stringify([request.model, row.media.map(({ key }) => key)]);
    Object.assign(this, { request, question, media: row.media, earlier: row.roles.lastIndexOf("user") });
    if (subject !== this.subject || !this.exchanges.length) this.clear();
    this.subject = subject;
  }

  clear() {
    this.job?.stop();
    Object.assign(this, { exchanges: [], job: null });
    fill(this.alert);
    fill(this.log, this.request && this.welcome());
    this.drawControls();
  }

  welcome() {
    const names = this.media.length > 3 ? counted(this.media.length, "file") : this.media.map(({ name }) => name).join(", ");
    const own = h("button.vi-suggestion", { type: "button", onclick: () => this.ask(this.question, true) }, h("b", "Ask the sample's question"), h("span", this.question));
    return h(
      ".vi-opening",
      this.question != null && own,
      this.earlier > 0 && h("p.vi-note", `The model also gets the ${counted(this.earlier, "turn")} before it.`),
      h("p.vi-note", names ? ["Or type your own below, about ", h("bdi", names), " alone."] : "This sample has no picture. Type any question below."),
    );
  }

  drawControls() {
    fill(this.action, this.job ? "Stop" : "Send");
    this.again.hidden = !this.exchanges.length;
    this.log.setAttribute("aria-busy", Boolean(this.job));
  }

  press(event) {
    if (event.key === "Escape") this.job?.stop();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    this.send();
  }

  send() {
    if (this.box.value.trim() && !this.job && this.request) this.ask(this.box.value, false);
  }

  /** Null if a setting is wrong, which the browser then points out. */
  sampling() {
    if (!this.form.checkValidity()) this.settings.open = true;
    const entries = [...new FormData(this.form)].map(([name, value]) => [name, value === "" ? null : Number(value)]);
    return this.form.reportValidity() ? Object.fromEntries(entries) : null;
  }

  async ask(question, own) {
    const sampling = this.sampling();
    if (!sampling) return;
    if (!this.exchanges.length) {
      this.start = { draft: this.request.current.draft, continues: own };
      fill(this.log);
    }
    const exchange = new Exchange(question);
    const turns = [...this.exchanges, exchange].flatMap((each) => each.turns()).slice(this.start.continues ? 1 : 0, -1);
    const { model, current } = this.request;
    const request = { model, current: { ...current, draft: this.start.draft }, continues: this.start.continues, turns, sampling };
    const job = (this.job = new Job(api.chat, request, (state) => this.scrolled(() => exchange.draw(state))));
    this.exchanges.push(exchange);
    this.log.append(exchange.element);
    this.log.scrollTop = this.log.scrollHeight;
    if (!own) this.box.value = "";
    this.box.focus();
    fill(this.alert);
    this.drawControls();
    const error = await job.ended;
    if (job === this.job) this.finish(exchange, own, error);
  }

  finish(exchange, own, error) {
    this.job = null;
    if (exchange.answer) this.scrolled(() => exchange.finish());
    else {
      // With no answer there is nothing to go on from, so the question goes back to where it was typed.
      this.exchanges.pop().element.remove();
      if (!own) this.box.value ||= exchange.question;
      if (!this.exchanges.length) this.clear();
    }
    this.drawControls();
    fill(this.alert, error ?? (!exchange.answer && `There is no answer. ${exchange.summary}`));
    if (error) this.onFailure();
  }

  /** Keeps the end in sight, unless the user has scrolled away from it. */
  scrolled(change) {
    const { log } = this;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    change();
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}

class Exchange {
  constructor(question) {
    Object.assign(this, { question, answer: "" });
    this.text = h("p.vi-answer", { dir: "auto", "data-testid": "answer" });
    this.figures = h("p.vi-note", { "data-testid": "speed" });
    this.keeper = button("Put in the sample", () => this.keep());
    this.outcome = h("span.vi-note", { role: "status" });
    this.element = h(".vi-exchange", h("p.vi-question", { dir: "auto" }, question), this.text, this.figures);
    this.draw({});
  }

  turns() {
    return [{ role: "user", text: this.question }, { role: "assistant", text: this.answer }];
  }

  draw({ ahead, text = "", summary }) {
    Object.assign(this, { answer: text, summary });
    fill(this.text, text);
    fill(this.figures, summary ?? working(waiting(ahead, "Reading the prompt…")));
  }

  finish() {
    this.element.append(h(".vi-keep", this.keeper, this.outcome));
  }

  async keep() {
    const { draft } = app.state;
    if (this.kept) return this.undo(draft);
    const changed = await api.keep({ draft, question: this.question, answer: this.answer }).catch((error) => error);
    if (changed instanceof Error) return fill(this.outcome, changed.message);
    if (draft !== app.state.draft) return;
    this.kept = { before: draft, after: { ...changed, text: draft.text, row: draft.row } };
    app.update({ draft: this.kept.after });
    fill(this.keeper, "Undo");
    fill(this.outcome, "It is now the sample's last answer.");
  }

  undo(draft) {
    const untouched = draft === this.kept.after;
    if (untouched) app.update({ draft: this.kept.before });
    this.kept = null;
    fill(this.keeper, "Put in the sample");
    fill(this.outcome, !untouched && "The sample has changed since, so it stays as it is.");
  }
}
