// Keeps the state in the browser's tab, through a reload and through Back and Forward.

/** @import { Current } from "./payloads.js" */
/** @import { Changes, State, Step, Store } from "./state.js" */

/**
 * An entry of the browser's history. Entries that differ only in their tab share a visit, and so share all edits.
 * @typedef {{tab: string, visit: number}} Entry
 */
/** @typedef {{state: State, past: Step[], future: Step[], visit: number, left: Record<number, Current>}} Kept */

const KEY = "vlm-inspector";
const MOST_VISITS = 50; // the length of a browser's history
const ROOM = 1_000_000; // characters for each kind of step back, beyond the very last
const TRAVEL = Symbol("Back or Forward");

export class Lasting {
  #visit = 0;
  /** @type {Record<number, Current>} Each other visit as it was left. */
  #left = {};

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
    });
    addEventListener("popstate", () => this.#arrive());
    // It is written only when the page may end, so that typing never waits for it. A phone ends a hidden page unasked.
    document.addEventListener("visibilitychange", () => document.hidden && this.#write());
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
    const visits = latest(Object.values(this.#left));
    const left = Object.fromEntries(Object.entries(this.#left).filter(([, current]) => visits.includes(current)));
    return stored({ ...least, past: latest(past), future: latest(future), left }) || stored(least);
  }
}

/**
 * The last of these, as many as there is room for.
 * @template {object} Item
 * @param {Item[]} items
 */
function latest(items) {
  let total = 0;
  const overflowing = items.findLastIndex((item) => {
    total += JSON.stringify(item).length;
    return total > ROOM;
  });
  return items.slice(Math.min(overflowing + 1, items.length - 1));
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
