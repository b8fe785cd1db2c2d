// The recipe, its options and the sample: all that the tabs share.

/** @import { Current } from "./payloads.js" */

/** @typedef {Current["options"]} Options */
/** @typedef {(state: Current, source?: unknown) => void} Listener */

export class Store {
  /** @type {Set<Listener>} */
  #listeners = new Set();
  /** @type {Map<string, Options>} */
  #optionsByRecipe = new Map();

  /** @param {Current} state */
  constructor(state) {
    /** It is replaced on each change, never altered. */
    this.state = state;
    this.#optionsByRecipe.set(state.recipe, state.options);
  }

  /**
   * Calls the listener now and after each change.
   * @param {Listener} listener
   */
  subscribe(listener) {
    this.#listeners.add(listener);
    listener(this.state);
  }

  /**
   * @param {Partial<Current>} changes
   * @param {unknown} [source] is passed to the listeners, so that a view can tell its own changes
   */
  update(changes, source) {
    this.state = { ...this.state, ...changes };
    this.#optionsByRecipe.set(this.state.recipe, this.state.options);
    for (const listener of this.#listeners) listener(this.state, source);
  }

  /**
   * Each recipe keeps the options that it last had.
   * @param {string} recipe
   */
  chooseRecipe(recipe) {
    this.update({ recipe, options: this.#optionsByRecipe.get(recipe) ?? {} });
  }

  /** @param {Options} changes */
  setOptions(changes) {
    this.update({ options: { ...this.state.options, ...changes } });
  }
}
