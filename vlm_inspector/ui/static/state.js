// The page's one state, and the steps that lead back from it. lasting.js keeps both through a reload.

/** @import { Current } from "./payloads.js" */

/** @typedef {Current["options"]} Options */
/** @typedef {Record<string, any>} Slots what each tab keeps for itself, as JSON values */
/** @typedef {Current & {tab: string, slots: Slots}} State */
/** @typedef {Partial<State>} Changes `slots` names only those that change */
/** @typedef {{label: string, changes: Changes}} Step */
/** @typedef {(state: State, source?: unknown) => void} Listener */

const MOST_STEPS = 100;
const SAME_EDIT = 3000; // ms between keys
const OPTIONS_BY_RECIPE = "options";

export class Store {
  /** @type {Set<Listener>} */
  #listeners = new Set();
  /** @type {{source: unknown, at: number} | null} */
  #typing = null;
  /** @type {Step[]} */
  past = [];
  /** @type {Step[]} */
  future = [];

  /** @param {State} state */
  constructor(state) {
    /** It is replaced on each change, never altered. */
    this.state = state;
    /** The part that the server needs. It is replaced only when that part changes. */
    this.current = currentOf(state);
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
   * Calls the listener now and after each change of the sample, the recipe or the options.
   * @param {(current: Current) => void} listener
   */
  follow(listener) {
    /** @type {Current | undefined} */
    let heard;
    this.subscribe(() => {
      if (heard === this.current) return;
      heard = this.current;
      listener(heard);
    });
  }

  /**
   * An edit. A quick run of them from one source, as in typing, is undone together.
   * @param {Changes} changes
   * @param {unknown} [source] is passed to the listeners, so that a view can tell its own changes
   */
  update(changes, source) {
    const at = Date.now();
    const goesOn = source !== undefined && source === this.#typing?.source && at - this.#typing.at < SAME_EDIT;
    const earlier = goesOn ? this.past.pop()?.changes : {};
    const back = this.#reverse(changes);
    this.#record({ label: "the edit", changes: { ...back, ...earlier, slots: { ...back.slots, ...earlier?.slots } } });
    this.#typing = { source, at };
    this.set(changes, source);
  }

  /**
   * A step of its own.
   * @param {string} label completes "Undo …"
   * @param {Changes} changes
   * @param {unknown} [source]
   */
  step(label, changes, source) {
    this.#record({ label, changes: this.#reverse(changes) });
    this.set(changes, source);
  }

  /**
   * A change that Undo passes over, such as the tab or a job's progress.
   * @param {Changes} changes
   * @param {unknown} [source]
   */
  set(changes, source) {
    const before = this.state;
    const state = { ...before, ...changes, slots: { ...before.slots, ...changes.slots } };
    const moved = state.recipe !== before.recipe || state.options !== before.options || state.draft !== before.draft;
    // An audit's findings hold only for the row and the settings that it saw.
    if (moved && !changes.found) state.found = [];
    if (state.recipe !== before.recipe)
      state.slots[OPTIONS_BY_RECIPE] = { ...state.slots[OPTIONS_BY_RECIPE], [before.recipe]: before.options };
    if (moved || state.found !== before.found) this.current = currentOf(state);
    this.state = state;
    for (const listener of this.#listeners) listener(this.state, source);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  /**
   * Each recipe keeps the options that it last had.
   * @param {string} recipe
   * @returns {Options}
   */
  optionsOf(recipe) {
    return recipe === this.state.recipe ? this.state.options : (this.state.slots[OPTIONS_BY_RECIPE]?.[recipe] ?? {});
  }

  /** @param {string} recipe */
  chooseRecipe(recipe, options = this.optionsOf(recipe)) {
    this.step("the change of recipe", { recipe, options });
  }

  /** @param {Options} changes */
  setOptions(changes) {
    this.step("the change of options", { options: { ...this.state.options, ...changes } });
  }

  /** @param {Step} step */
  #record(step) {
    this.past = [...this.past.slice(1 - MOST_STEPS), step];
    this.future = [];
    this.#typing = null;
  }

  /**
   * @param {Step[]} from
   * @param {Step[]} to
   */
  #travel(from, to) {
    const step = from.pop();
    if (!step) return;
    to.push({ label: step.label, changes: this.#reverse(step.changes) });
    this.#typing = null;
    this.set(step.changes);
  }

  /**
   * What would take these changes back.
   * @param {Changes} changes
   * @returns {Changes}
   */
  #reverse({ slots = {}, tab, ...ofCurrent }) {
    return {
      ...(Object.keys(ofCurrent).length > 0 && this.current),
      ...(tab !== undefined && { tab: this.state.tab }),
      slots: Object.fromEntries(Object.keys(slots).map((name) => [name, this.state.slots[name] ?? null])),
    };
  }
}

/**
 * A tab's own part of the state. Its value must survive JSON, and is replaced, never altered.
 * @template Value
 */
export class Slot {
  /**
   * @param {Store} store
   * @param {string} name
   * @param {Value} initial
   */
  constructor(store, name, initial) {
    this.store = store;
    this.name = name;
    this.initial = initial;
  }

  /** @returns {Value} */
  get value() {
    return this.store.state.slots[this.name] ?? this.initial;
  }

  /**
   * The changes that give it a value, for the store's `set`, `update` or `step`.
   * @param {Value} value
   * @returns {Changes}
   */
  to(value) {
    return { slots: { [this.name]: value } };
  }

  /**
   * Calls the listener now and whenever the value is another, as after Undo.
   * @param {(value: Value, source?: unknown) => void} listener
   */
  subscribe(listener) {
    /** @type {{value: Value} | null} */
    let heard = null;
    this.store.subscribe((_, source) => {
      if (heard && heard.value === this.value) return;
      heard = { value: this.value };
      listener(this.value, source);
    });
  }
}

/**
 * @param {State} state
 * @returns {Current}
 */
function currentOf({ recipe, options, draft, found }) {
  return { recipe, options, draft, found };
}
