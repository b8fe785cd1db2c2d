// Long work on the server.

import { messageOf } from "../../static/calls.js";

/** @import { JobState, ModelApi } from "../../static/payloads.js" */

export class Job {
  stopped = false;

  /**
   * @param {ModelApi} api
   * @param {Promise<string>} name the reply of the call that starts it
   * @param {(state: JobState) => unknown} onState
   */
  constructor(api, name, onState = () => {}) {
    this.api = api;
    this.name = name;
    /** Resolves to why it failed, or to null. */
    this.ended = this.follow(onState).catch(messageOf);
  }

  /** @param {(state: JobState) => unknown} onState */
  async follow(onState) {
    const name = await this.name;
    for (;;) {
      const { done, state, error } = await this.api.follow(name);
      if (state) onState(state);
      if (done) return error;
    }
  }

  stop() {
    this.stopped = true;
    this.name.then(this.api.stop).catch(() => {}); // a job that nobody follows stops by itself
  }
}
