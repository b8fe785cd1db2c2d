// The visitor's last audit on the server, which a reload finds again.

import { toJson } from "../../static/calls.js";

/** @import { AuditRequest, DatasetApi } from "../../static/payloads.js" */

/** @typedef {Omit<AuditRequest, "follows" | "name">} Order */

const STORED = "vlm-inspector-audit";

export class LastJob {
  name = "";
  starting = Promise.resolve("");

  /** @param {DatasetApi} api */
  constructor(api) {
    this.api = api;
  }

  /**
   * One after another, so that each ends the last on the server.
   * @param {Order} order
   */
  start(order) {
    const next = async () => {
      this.name = await this.api.start({ ...order, follows: this.name, name: "" });
      stored((storage) => storage.setItem(STORED, toJson({ ...order, job: this.name })));
      return this.name;
    };
    this.starting = this.starting.then(next, next);
    return this.starting;
  }

  /** What was started before a reload, if the server still has it. */
  async remembered() {
    /** @type {Order & {job: string} | null} */
    const last = JSON.parse(stored((storage) => storage.getItem(STORED)) ?? "null");
    return last && (await this.api.status(last.job).catch(() => null)) && last;
  }

  /** @param {string} name */
  resume(name) {
    this.name = name;
    this.starting = Promise.resolve(name);
    return this.starting;
  }

  cancel() {
    return this.starting.then(this.api.cancel).catch(() => {});
  }
}

/**
 * A browser may deny storage to a page in a frame.
 * @template Result
 * @param {(storage: Storage) => Result} use
 */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}
