// The chat. The page's state holds it, and all of it is sent with each question.

import { counted, fill, h } from "../../../render/static/dom.js";
import { app, slot } from "../../static/app.js";
import { alertBox, button, heading, ignoringDoubleClicks, pushed, submitting } from "../../static/controls.js";
import { Exchange } from "./exchange.js";
import { Job } from "./job.js";
import { setting } from "./words.js";

/** @import { EditorSample, ModelData, ModelRequest, ModelTokens, Sampling } from "../../static/payloads.js" */
/** @import { ModelView } from "./tab.js" */

/** @import { Said } from "./exchange.js" */

/**
 * @typedef {object} KeptChat
 * @property {{draft: EditorSample, continues: boolean}} opening
 * @property {Said[]} said
 */

const NEAR_END = 40; // px
const MOST_CHATS = 8;

/** By subject, the latest last. A chat comes back with its model and its pictures. */
const chats = slot("chats", /** @type {Record<string, KeptChat>} */ ({}));
/** The question that is being typed, and the sampling. */
const composed = slot("composer", /** @type {{question: string, fields: Record<string, unknown>} | null} */ (null));

export class Chat {
  /** @type {{request: ModelRequest, tokens: ModelTokens} | null} */
  sample = null;
  /** The model and the pictures, as JSON. */
  subject = "";
  /** @type {Exchange[]} */
  exchanges = [];
  /** @type {{draft: EditorSample, continues: boolean} | null} What the first question was asked about. */
  opening = null;
  /** @type {Job | null} */
  job = null;

  log = h(".vi-scroll.vi-chat-log", { tabindex: 0, role: "log", "aria-label": "Chat", "data-testid": "chat" });
  alert = alertBox("chat-error");
  box = h("textarea.vi-input", { "aria-label": "Your question", placeholder: "Ask about this sample", rows: 1 });
  action = ignoringDoubleClicks(h("button.vi-button.vi-primary"));
  again = button("New chat", () => {
    this.job?.stop();
    this.job = null;
    app.step("the new chat", chats.to(this.otherChats()));
    this.restore();
    this.box.focus();
  });

  /**
   * @param {ModelView} view
   * @param {() => void} onFailure is called after a request has failed
   */
  constructor({ api, data }, onFailure) {
    this.api = api;
    this.onFailure = onFailure;
    this.box.addEventListener("keydown", (event) => this.press(event));
    const hint = h("p.vi-note", "Temperature 0 takes the likeliest token.");
    this.settings = h(
      "details.vi-sampling",
      h("summary.vi-note", "Sampling"),
      h("div", samplingFields(data, composed.value?.fields), hint),
    );
    const onsubmit = submitting(() => (this.job ? this.job.stop() : this.send()));
    this.form = h("form.vi-composer", { onsubmit, novalidate: "" }, this.alert, this.box, this.action, this.settings);
    this.element = h("section.vi-card.vi-pane.vi-chat", heading("Chat", pushed(this.again)), this.log, this.form);
    this.box.value = composed.value?.question ?? "";
    this.form.addEventListener("input", () => this.keepComposed());
    document.addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && this.element.checkVisibility() && this.job?.stop(),
    );
    chats.subscribe((_, source) => source === this || this.restore());
  }

  /**
   * A chat lasts through edits to the text. Other pictures, or another model, have a chat of their own.
   * @param {ModelRequest} request
   * @param {ModelTokens} tokens
   */
  follow(request, tokens) {
    const subject = JSON.stringify([request.model, tokens.row.media.map(({ key }) => key)]);
    this.sample = { request, tokens };
    if (subject === this.subject && this.exchanges.length) return;
    this.subject = subject;
    this.restore();
  }

  /** Shows the chat that the state holds for this subject. */
  restore() {
    const kept = chats.value[this.subject];
    this.job?.stop();
    this.job = null;
    this.opening = kept?.opening ?? null;
    this.exchanges = kept?.said.map((said) => Exchange.of(this.api, said)) ?? [];
    fill(this.alert);
    fill(
      this.log,
      kept ? this.exchanges.map(({ element }) => element) : this.sample && this.welcome(this.sample.tokens),
    );
    this.log.scrollTop = this.log.scrollHeight;
    this.drawControls();
  }

  keep() {
    const { opening, subject } = this;
    const said = this.exchanges.filter(({ answer }) => answer).map((exchange) => exchange.said());
    app.set(
      chats.to({ ...this.otherChats(), ...(opening && said.length > 0 && { [subject]: { opening, said } }) }),
      this,
    );
  }

  otherChats() {
    const others = Object.entries(chats.value).filter(([subject]) => subject !== this.subject);
    return Object.fromEntries(others.slice(1 - MOST_CHATS));
  }

  keepComposed() {
    app.set(composed.to({ question: this.box.value, fields: Object.fromEntries(new FormData(this.form)) }));
  }

  /** @param {ModelTokens} tokens */
  welcome({ row: { media, roles }, question }) {
    const names = media.length > 3 ? counted(media.length, "file") : media.map(({ name }) => name).join(", ");
    const earlier = roles.lastIndexOf("user");
    return h(
      ".vi-opening",
      question != null &&
        h(
          "button.vi-suggestion",
          { type: "button", onclick: () => this.ask(question, true) },
          h("b", "Ask the sample's question"),
          h("span", question),
        ),
      earlier > 0 && h("p.vi-note", `The model also gets the ${counted(earlier, "turn")} before it.`),
      h(
        "p.vi-note",
        names
          ? ["Or type your own below, about ", h("bdi", names), " alone."]
          : "This sample has no picture. Type any question below.",
      ),
    );
  }

  drawControls() {
    fill(this.action, this.job ? "Stop" : "Send");
    this.again.hidden = !this.exchanges.length;
    this.log.ariaBusy = String(Boolean(this.job));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    this.send();
  }

  send() {
    if (this.box.value.trim() && !this.job) this.ask(this.box.value, false);
  }

  /** Null if a setting is wrong, which the browser then points out. */
  sampling() {
    if (!this.form.checkValidity()) this.settings.open = true;
    const entries = [...new FormData(this.form)].map(([name, value]) => [name, value === "" ? null : Number(value)]);
    return this.form.reportValidity() ? /** @type {Sampling} */ (Object.fromEntries(entries)) : null;
  }

  /**
   * @param {string} question
   * @param {boolean} own whether it is the sample's own
   */
  async ask(question, own) {
    const sampling = this.sampling();
    if (!sampling || !this.sample) return;
    const { model, current } = this.sample.request;
    if (!this.opening) {
      this.opening = { draft: current.draft, continues: own };
      fill(this.log);
    }
    const { draft, continues } = this.opening;
    const exchange = new Exchange(this.api, question);
    this.exchanges.push(exchange);
    const turns = this.exchanges.flatMap((each) => each.turns()).slice(continues ? 1 : 0, -1);
    const started = this.api.chat({ model, current: { ...current, draft }, continues, turns, sampling });
    const job = new Job(this.api, started, (state) => {
      this.scrolled(() => exchange.draw(state));
      if (job === this.job) this.keep();
    });
    this.job = job;
    this.log.append(exchange.element);
    this.log.scrollTop = this.log.scrollHeight;
    if (!own) this.box.value = "";
    this.keepComposed();
    this.box.focus();
    fill(this.alert);
    this.drawControls();
    const error = await job.ended;
    if (job === this.job) this.finish(exchange, own, error);
  }

  /**
   * @param {Exchange} exchange
   * @param {boolean} own
   * @param {string | null} error
   */
  finish(exchange, own, error) {
    this.job = null;
    if (exchange.answer) this.scrolled(() => exchange.finish(!error));
    else {
      // With no answer there is nothing to go on from, so the question goes back to where it was typed.
      this.exchanges.pop()?.element.remove();
      if (!own) this.box.value ||= exchange.question;
    }
    this.keep();
    this.keepComposed();
    if (!this.exchanges.length) this.restore();
    this.drawControls();
    fill(this.alert, error ?? (!exchange.answer && `There is no answer. ${exchange.summary}`));
    if (error) this.onFailure();
  }

  /**
   * Keeps the end in sight, unless the user has scrolled away from it.
   * @param {() => void} change
   */
  scrolled(change) {
    const { log } = this;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END;
    change();
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}

/**
 * @param {ModelData} data
 * @param {Record<string, unknown>} typed
 */
function samplingFields({ sampling, longest }, typed = {}) {
  /** @type {(name: keyof Sampling, label: string, limits: object) => HTMLElement} */
  const field = (name, label, limits) =>
    setting(
      label,
      h("input.vi-input", { type: "number", name, value: String(typed[name] ?? sampling[name] ?? ""), ...limits }),
    );
  return [
    field("max_new_tokens", "Most new tokens", { min: 1, max: longest, required: "" }),
    field("temperature", "Temperature", { min: 0, max: 100, step: "any", required: "" }),
    field("top_p", "Top p", { min: 0.001, max: 1, step: "any", required: "" }),
    field("seed", "Seed", { min: 0, max: Number.MAX_SAFE_INTEGER, placeholder: "random" }),
  ];
}
