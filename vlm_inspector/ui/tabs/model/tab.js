// The Model tab. It follows the sample in Inspect whenever it is in sight.

import { fill, h } from "../../../render/static/dom.js";
import { app } from "../../static/app.js";
import { asError, latestOnly } from "../../static/calls.js";
import { alertBox, onSight } from "../../static/controls.js";
import { Chat } from "./chat.js";
import { Loader } from "./loader.js";
import { Loss } from "./loss.js";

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
  const loader = new Loader(view, (loaded) => {
    model = loaded?.offer.name ?? null;
    welcome.hidden = Boolean(model);
    work.hidden = true;
    fill(alert);
    update();
  });
  // A request may have failed because another visitor changed the model.
  const recheck = () => loader.refresh();
  const chat = new Chat(view, recheck);
  const loss = new Loss(api, recheck);
  const alert = alertBox("sample-error");
  const work = h(".vi-work", { hidden: "" }, chat.element, loss.element);
  const features = Object.entries(FEATURES).map(([title, text]) => h("div", h("h2", title), h("p.vi-note", text)));
  const welcome = h(".vi-features", features);
  root.classList.add("vi-model");
  fill(root, h(".vi-main", loader.element, alert, welcome, work));

  const redraw = latestOnly(async (/** @type {ModelRequest} */ request) => {
    const reply = await api.tokens(request).catch(asError);
    if (request.model !== model) return;
    work.inert = reply instanceof Error;
    fill(alert, reply instanceof Error && reply.message);
    if (reply instanceof Error) return recheck();
    work.hidden = false;
    chat.follow(request, reply);
    loss.follow(request, reply);
  });

  function update() {
    if (model && root.checkVisibility()) redraw({ model, current: app.current });
  }

  onSight(root, () => {
    recheck();
    update();
  });
  app.subscribe(update);
}
