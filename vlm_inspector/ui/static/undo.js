// The Undo and Redo buttons, and their keys.

import { h } from "../../render/static/dom.js";
import { app } from "./app.js";
import { button } from "./controls.js";

export function undoButtons() {
  const undo = button("↶", () => app.undo(), { "data-testid": "undo" });
  const redo = button("↷", () => app.redo(), { "data-testid": "redo" });
  app.subscribe(() => {
    describe(undo, "Undo", app.past.at(-1)?.label);
    describe(redo, "Redo", app.future.at(-1)?.label);
  });
  document.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
    // A text field undoes its own typing.
    if (event.target instanceof Element && event.target.matches("textarea, input:not([type=checkbox])")) return;
    event.preventDefault();
    if (event.shiftKey) app.redo();
    else app.undo();
  });
  return h(".vi-segments.vi-undo", undo, redo);
}

/**
 * It is not disabled outright, which would drop the keyboard's focus.
 * @param {HTMLElement} control
 * @param {string} verb
 * @param {string | undefined} label
 */
function describe(control, verb, label) {
  control.ariaLabel = verb;
  control.title = label ? `${verb} ${label}` : `Nothing to ${verb.toLowerCase()}`;
  control.ariaDisabled = String(!label);
}
