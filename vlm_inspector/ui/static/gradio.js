// All that the page's scripts know of Gradio's insides. See also gradio.css and ui/gradio_adapter.py.

import { h } from "../../render/static/dom.js";

/**
 * What Gradio hands to the script of an HTML component.
 * @typedef {object} Component
 * @property {HTMLElement} element
 * @property {Record<string, (body: string) => Promise<unknown>>} server
 * @property {(file: File) => Promise<{path: string}>} upload
 */

/** @param {Component} component */
export function adopt({ element, server, upload }) {
  // Beside the element, so that it survives when Gradio redraws its (empty) template.
  const root = h(".vi");
  element.after(root);
  return {
    root,
    /** @type {(name: string, body: string) => Promise<string | null>} Null if the server cannot be reached. */
    send: async (name, body) => {
      const reply = await server[name](body);
      return typeof reply === "string" ? reply : null;
    },
    /** @type {(file: File) => Promise<string>} */
    upload: async (file) => (await upload(file)).path,
  };
}

/** @param {string} id */
export function showTab(id) {
  const tab = document.querySelector(`#vi-tabs [role="tab"][data-tab-id="${id}"]`);
  if (tab instanceof HTMLElement) tab.click();
}

/**
 * Tells of each tab that is chosen, and gives a function that shows one, even before Gradio has drawn them.
 * @param {(id: string) => void} onChoice
 */
export function followTabs(onChoice) {
  let wanted = "";
  document.addEventListener("click", ({ target }) => {
    const id = target instanceof Element && target.closest('#vi-tabs [role="tab"]')?.getAttribute("data-tab-id");
    if (id && id !== wanted) onChoice(id);
  });
  const catchUp = () => {
    const shown = document.querySelector('#vi-tabs [role="tab"][aria-selected="true"]');
    if (shown?.getAttribute("data-tab-id") === wanted) return;
    showTab(wanted);
    requestAnimationFrame(catchUp);
  };
  return (/** @type {string} */ id) => {
    if (id === wanted) return;
    wanted = id;
    catchUp();
  };
}

export function tabIds() {
  return [...document.querySelectorAll('#vi-tabs [role="tab"]')].map((tab) => tab.getAttribute("data-tab-id"));
}

export function isDark() {
  return document.body.classList.contains("dark");
}

/** @param {string} path of a file in the server's upload folder */
export function fileUrl(path) {
  /** @type {{root: string, api_prefix: string}} */
  const { root, api_prefix } = Reflect.get(window, "gradio_config");
  return `${root}${api_prefix}/file=${encodeURIComponent(path)}`;
}
