// The Model tab. It follows the sample in Inspect whenever it is in sight.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { asError, latestOnly } from "../../static/calls.js";
import { alertBox, button, onSight } from "../../static/controls.js";
import { Chat } from "./chat.js";
import { Loader } from "./loader.js";
import { Loss } from "./loss.js";

/** @import { Child } from "../../../render/static/dom.js" */
/** @import { View } from "../../static/calls.js" */
/** @import { ModelApi, ModelData, ModelRequest } from "../../static/payloads.js" */

/** @typedef {View<ModelApi, ModelData>} ModelView */

const FEATURES = {
  Chat: "Ask about the sample in Inspect, and put a good answer into it with one click.",
  "Loss for each token": "See where the model struggles with your labels, and what it would say instead.",
  "Does it need the picture?": "Compare the loss with a blank picture, and find the tiles that a token needs.",
  "Train against serve": "Find the first token at which the prompt at inference departs from training.",
};

/** @param {ModelView} view */
export function mountModel(view) {
  const { root, api } = view;
  /** @type {string | null} */
  let model = null;
  const loader = new Loader(view, (loaded, isOwnDoing) => {
    const name = loaded?.offer.name ?? null;
    const hasResults = loss.score || chat.exchanges.some(({ answer }) => answer);
    if (isOwnDoing || !hasResults) takeUp(name);
    else freeze(name !== model && [`The chat and the score below are from ${model}.`, name && goOn(name)]);
  });
  const goOn = (/** @type {string} */ name) => button("Go on with the new model", () => takeUp(name));
  const frozen = h(".vi-card.vi-stale", { hidden: "", role: "status", "data-testid": "earlier-model" });
  // A request may have failed because another visitor changed the model.
  const recheck = () => loader.refresh();
  const chat = new Chat(view, recheck);
  const loss = new Loss(api, recheck);
  const alert = alertBox("sample-error");
  const work = h(".vi-work", { hidden: "" }, chat.element, loss.element);
  const features = Object.entries(FEATURES).map(([title, text]) => h("div", h("h2", title), h("p.vi-note", text)));
  const welcome = h(".vi-features", features);
  root.classList.add("vi-model");
  fill(root, h(".vi-main", loader.element, alert, frozen, welcome, work));

  const redraw = latestOnly(async (/** @type {ModelRequest} */ request) => {
    const reply = await api.tokens(request).catch(asError);
    if (reply instanceof Error) await recheck();
    if (request.model !== model || !frozen.hidden) return;
    work.inert = reply instanceof Error;
    fill(alert, reply instanceof Error && reply.message);
    if (reply instanceof Error) return;
    work.hidden = false;
    chat.follow(request, reply);
    loss.follow(request, reply);
  });

  /** @param {string | null} name */
  function takeUp(name) {
    model = name;
    welcome.hidden = Boolean(model);
    work.hidden = true;
    fill(alert);
    freeze(false);
  }

  /**
   * Results stay readable when their model is taken away.
   * @param {Child} notice false to go on
   */
  function freeze(notice) {
    fill(frozen, notice);
    frozen.hidden = !notice;
    chat.form.inert = loss.action.inert = Boolean(notice);
    update();
  }

  function update() {
    if (model && frozen.hidden && root.checkVisibility()) redraw({ model, current: app.current });
  }

  onSight(root, () => {
    recheck();
    update();
  });
  app.follow(update);
}
