// Keeps the state in the browser's tab, through a reload and through Back and Forward.

/** @import { Current } from "./payloads.js" */
/** @import { Changes, State, Step, Store } from "./state.js" */

/**
 * An entry of the browser's history. Entries that differ only in their tab share a visit, and so share all edits.
 * @typedef {{tab: string, visit: number}} Entry
 */
/** @typedef {{state: State, past: Step[], future: Step[], visit: number, left: Record<number, Current>}} Kept */

const KEY = "vlm-inspector";
const PAUSE = 400; // ms without a change before it is written
const MOST_VISITS = 50; // the length of a browser's history
const TRAVEL = Symbol("Back or Forward");

export class Lasting {
  #visit = 0;
  /** @type {Record<number, Current>} Each other visit as it was left. */
  #left = {};
  #pause = 0;

  /**
   * Takes up what this tab held before.
   * @param {Store} store
   */
  constructor(store) {
    this.store = store;
    const kept = read();
    if (kept) {
      store.set(kept.state);
      Object.assign(store, { past: kept.past, future: kept.future });
      this.#visit = kept.visit;
      this.#left = kept.left;
    }
    this.#arrive();
    store.subscribe(({ tab }, source) => {
      const entry = { tab, visit: this.#visit };
      const moved = entry.tab !== history.state?.tab || entry.visit !== history.state?.visit;
      if (moved && source !== TRAVEL) history.pushState(entry, "");
      clearTimeout(this.#pause);
      this.#pause = setTimeout(() => this.#write(), PAUSE);
    });
    addEventListener("popstate", () => this.#arrive());
    addEventListener("pagehide", () => this.#write());
    addEventListener("beforeunload", (event) => this.#write() || event.preventDefault());
  }

  /**
   * A step that Back reverses too.
   * @param {string} label
   * @param {Changes} changes
   */
  visit(label, changes) {
    this.#leaveFor(Math.max(Date.now(), this.#visit + 1));
    this.store.step(label, changes);
  }

  /** @param {number} visit */
  #leaveFor(visit) {
    const others = Object.entries(this.#left).filter(([each]) => Number(each) !== visit);
    this.#left = { ...Object.fromEntries(others.slice(-MOST_VISITS)), [this.#visit]: this.store.current };
    this.#visit = visit;
  }

  /** Shows what belongs to the browser's present entry. */
  #arrive() {
    /** @type {Entry} */
    const { tab, visit } = history.state?.tab ? history.state : { tab: this.store.state.tab, visit: this.#visit };
    const current = this.#left[visit];
    if (current) this.#leaveFor(visit);
    history.replaceState({ tab, visit: this.#visit }, "");
    if (current) this.store.step("the move in the history", { ...current, tab }, TRAVEL);
    else this.store.set({ tab }, TRAVEL);
  }

  /** Whether the state was kept. With too little room, the steps back are given up first. */
  #write() {
    const { state, past, future } = this.store;
    const least = { state, past: [], future: [], visit: this.#visit, left: {} };
    const recent = { ...least, past: past.slice(-1), left: Object.fromEntries(Object.entries(this.#left).slice(-1)) };
    return [{ ...least, past, future, left: this.#left }, recent, least].some(stored);
  }
}

/** @returns {Kept | null} */
function read() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  } catch {
    return null; // a framed page may have no storage
  }
}

/** @param {Kept} kept */
function stored(kept) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(kept));
    return true;
  } catch {
    return false;
  }
}
