// Tells a network cut, a restart and an expired login apart. A request waits for the app, and is then sent again.

/**
 * What ui/visitors.py answers.
 * @typedef {{run: string, hasLogin: boolean, isLetIn: boolean}} Greeting
 */

/** @typedef {{isCut: boolean, wasRestarted: boolean, mustLogIn: boolean, hasLogin: boolean}} Condition */

const TRIES = 3;

export class Connection {
  /** @type {string | null} The start of the app that this page last spoke to. */
  #run = null;
  /** @type {Promise<void> | null} */
  #mending = null;
  /** @type {Set<(condition: Condition) => void>} */
  #listeners = new Set();
  /** @type {Condition} */
  condition = { isCut: false, wasRestarted: false, mustLogIn: false, hasLogin: false };

  /**
   * @param {() => Promise<Greeting>} greet
   * @param {number} pause ms between tries to reach the app
   */
  constructor(greet, pause = 1000) {
    this.greet = greet;
    this.pause = pause;
  }

  /** @param {(condition: Condition) => void} listener is called after each change */
  subscribe(listener) {
    this.#listeners.add(listener);
  }

  /** Resolves once the app answers, and lets this visitor in. */
  mended() {
    this.#mending ??= this.#mend().finally(() => {
      this.#mending = null;
    });
    return this.#mending;
  }

  /**
   * A request that keeps failing while the app answers is at fault itself.
   * @template Reply
   * @param {() => Promise<Reply>} request
   * @returns {Promise<Reply>}
   */
  async patiently(request) {
    for (let tries = 1; ; tries++) {
      try {
        return await request();
      } catch (error) {
        if (tries === TRIES) throw error;
        await this.mended();
      }
    }
  }

  dismissRestart() {
    this.#update({ wasRestarted: false });
  }

  async #mend() {
    for (;;) {
      const greeting = await this.greet().catch(() => null);
      if (greeting) this.#hear(greeting);
      else this.#update({ isCut: true });
      if (greeting?.isLetIn) return;
      await new Promise((resolve) => setTimeout(resolve, this.pause));
    }
  }

  /** @param {Greeting} greeting */
  #hear({ run, hasLogin, isLetIn }) {
    const wasRestarted = this.condition.wasRestarted || (this.#run ?? run) !== run;
    this.#run = run;
    this.#update({ isCut: false, wasRestarted, mustLogIn: !isLetIn, hasLogin });
  }

  /** @param {Partial<Condition>} changes */
  #update(changes) {
    const before = this.condition;
    this.condition = { ...before, ...changes };
    if (JSON.stringify(before) === JSON.stringify(this.condition)) return;
    for (const listener of this.#listeners) listener(this.condition);
  }
}

/**
 * Null if all is well.
 * @param {Condition} condition
 */
export function troubleIn({ isCut, wasRestarted, mustLogIn }) {
  const lost = "Its uploads, audits and loaded model are gone, but what you typed is kept.";
  const meanwhile = "What you see may be out of date until it is back.";
  if (isCut) return `The app does not answer: the network is cut, or it has stopped. ${meanwhile}`;
  if (wasRestarted) return `The app was restarted${mustLogIn ? ", so you must log in again" : ""}. ${lost}`;
  return mustLogIn ? "Your login has expired. What you typed is kept." : null;
}
