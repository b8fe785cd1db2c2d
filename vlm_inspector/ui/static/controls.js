// The small parts that several tabs are made of.

import { h } from "../../render/static/dom.js";

/** @import { Attributes, Child } from "../../render/static/dom.js" */

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 * @param {Attributes} attributes
 */
export function button(label, onclick, attributes = {}) {
  return h("button.vi-button", { type: "button", onclick, ...attributes }, label);
}

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 */
export function primaryButton(label, onclick) {
  return h("button.vi-button.vi-primary", { type: "button", onclick }, label);
}

/**
 * For a button that turns into Stop, which the second click would press.
 * @param {HTMLButtonElement} control
 */
export function ignoringDoubleClicks(control) {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  control.addEventListener("click", ignore, { capture: true });
  return control;
}

/**
 * @param {string} what
 * @param {() => unknown} onclick
 */
export function removeButton(what, onclick) {
  const label = `Remove ${what}`;
  return h("button.vi-icon", { type: "button", "aria-label": label, title: label, onclick }, "✕");
}

/**
 * Moves an element to the far end of its line.
 * @template {Element} Pushed
 * @param {Pushed} element
 */
export function pushed(element) {
  element.classList.add("vi-push");
  return element;
}

/**
 * @param {Child} title
 * @param {Child[]} tools
 */
export function heading(title, ...tools) {
  return h(".vi-card-heading", h("h2", title), tools);
}

/**
 * @param {Child} title
 * @param {Child[]} body
 */
export function card(title, ...body) {
  return h(".vi-card", heading(title), body);
}

/** @param {string} [testId] */
export function alertBox(testId) {
  return h(".vi-alert", { role: "alert", "data-testid": testId });
}

/** @param {Attributes} attributes */
export function textInput(attributes) {
  return h("input.vi-input", { spellcheck: "false", autocomplete: "off", ...attributes });
}

/** @param {Attributes} attributes */
export function switchInput(attributes = {}) {
  return h("input", { type: "checkbox", role: "switch", ...attributes });
}

/**
 * A form's `onsubmit` that keeps the browser on the page.
 * @param {() => unknown} act
 */
export function submitting(act) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    act();
  };
}

/** @param {Child} buttons */
export function downloadGroup(buttons) {
  return h(".vi-downloads", { role: "group", "aria-label": "Download" }, h("span.vi-note", "Download"), buttons);
}

/**
 * Calls back each time that the element comes into sight, as when its tab is chosen.
 * @param {Element} element
 * @param {() => unknown} callback
 */
export function onSight(element, callback) {
  new IntersectionObserver(([entry]) => entry.isIntersecting && callback()).observe(element);
}

/**
 * Resolves once the element is shown, since changing tabs takes a moment.
 * @param {Element} element
 * @returns {Promise<void>}
 */
export function shown(element) {
  return new Promise((resolve) => {
    new ResizeObserver((_, observer) => {
      if (!element.checkVisibility()) return;
      observer.disconnect();
      resolve();
    }).observe(element);
  });
}
