// Paste an error: the likely faults, and what to check.

import { fill, h } from "../../../render/static/dom.js";
import { findingList } from "../../../render/static/findings.js";
import { app, openInInspect } from "../../static/app.js";
import { latestOnly } from "../../static/calls.js";
import { button, card, onSight } from "../../static/controls.js";
import { showTab } from "../../static/gradio.js";

/** @import { View } from "../../static/calls.js" */
/** @import { DiagnoseApi, DiagnoseData, ErrorRequest, Suspects } from "../../static/payloads.js" */

/** @param {View<DiagnoseApi, DiagnoseData>} view */
export function mountDiagnose({ root, api, data }) {
  const answer = h(".vi-diagnosis", { "data-testid": "diagnosis", "aria-live": "polite" });
  const message = h("textarea.vi-input.vi-row-text", {
    value: data.messages[0],
    "aria-label": "Error message",
    spellcheck: "false",
    oninput: refresh,
  });
  const choices = data.messages.map((text) =>
    button(text, () => {
      message.value = text;
      refresh();
    }),
  );
  const examples = card("Examples", h(".vi-faults", choices));
  examples.classList.add("vi-batch-setups");
  const input = card("Your trainer's message or traceback", h(".vi-editor-body", message));
  fill(root, h(".vi-inspect", h(".vi-side", input, examples), answer));

  const redraw = latestOnly(async (/** @type {ErrorRequest} */ request) => {
    if (!request.message.trim()) fill(answer, h("p.vi-empty", "Paste what your trainer printed."));
    else
      fill(
        answer,
        await api.suspects(request).then(cards, (error) => h(".vi-alert", { role: "alert" }, error.message)),
      );
  });

  function refresh() {
    if (root.checkVisibility()) redraw({ message: message.value, current: app.current });
  }
  app.follow(refresh);
  onSight(root, refresh);
}

/** @param {Suspects} reply */
function cards(reply) {
  const notes = reply.notes.map((note) => h("p", note));
  if (reply.dataAtFault === false) return [card("What it says", notes)];
  const suspects = reply.suspects.map((suspect) => findingList([suspect]));
  const dataset = button("Open the Dataset tab", () => showTab("dataset"));
  return [
    notes.length > 0 && card("What it says", notes),
    card("Likely faults", suspects.length ? suspects : h("p.vi-empty", "No known data fault prints this message.")),
    card("What to check", aboutSample(reply), h("p", "To find the rows at fault, audit the whole dataset. ", dataset)),
  ];
}

/** @param {Suspects} reply */
function aboutSample({ inSample, fitsSample }) {
  if (!inSample) return null;
  const codes = inSample.map((code) => [h("code.vi-code", code), " "]);
  const found = codes.length
    ? ["The sample in Inspect has ", codes]
    : "The sample in Inspect has none of these faults.";
  const show = codes.length > 0 && button("Show it", () => openInInspect());
  return h("p", found, fitsSample ? "and would give the message's numbers." : null, show);
}
