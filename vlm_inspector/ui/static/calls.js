// Calls to a view's Python functions. The other half is ui/views.py.

/** @import { LoadPictures } from "../../render/static/pictures.js" */
/** @import { Connection } from "./connection.js" */
/** @import { EditorSample, PictureRequest } from "./payloads.js" */

/**
 * What a view is mounted with.
 * @template Api, Data
 * @typedef {object} View
 * @property {HTMLElement} root the element to fill
 * @property {Api} api
 * @property {Data} data
 * @property {(file: File) => Promise<string>} upload resolves to the file's path on the server
 */

/**
 * Half of a surrogate pair, which a clipboard can hold, is not valid JSON to the server.
 * @param {unknown} value
 */
export function toJson(value) {
  return JSON.stringify(value, (_, item) => (typeof item === "string" ? item.toWellFormed() : item));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * For `.catch(asError)`, where a failure is handled like any other reply.
 * @param {unknown} error
 */
export function asError(error) {
  return new Error(messageOf(error));
}

/**
 * An async function for each name.
 * @param {(name: string, body: string) => Promise<string | null>} send
 * @param {string[]} names
 * @param {Connection} connection
 */
export function connect(send, names, connection) {
  /** @param {string} name */
  const caller = (name) => async (/** @type {unknown} */ request) => {
    const reply = await connection.patiently(async () => {
      const body = await send(name, toJson(request ?? null));
      if (body === null) throw new Error("The app did not take this request. It may be too large.");
      return JSON.parse(body);
    });
    if (!("error" in reply)) return reply.result;
    connection.mended(); // what it lacks may have gone in a restart
    throw new Error(reply.error);
  };
  return Object.fromEntries(names.map((name) => [name, caller(name)]));
}

/**
 * Wraps an async function so that one call runs at a time, and of those that wait only the last.
 * @template {unknown[]} Arguments
 * @param {(...request: Arguments) => Promise<unknown>} work
 * @returns {(...request: Arguments) => Promise<void>}
 */
export function latestOnly(work) {
  let running = false;
  /** @type {Arguments | null} */
  let waiting = null;
  return async (...request) => {
    waiting = request;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await work(...next);
      }
    } finally {
      running = false;
    }
  };
}

/**
 * A Viewer's `loadPictures`, for a view that serves `picture_call`.
 * @param {{pictures(request: PictureRequest): Promise<string[]>}} api
 * @param {() => EditorSample | null | undefined} drawn gives the sample on show, if it has pictures to ask for
 * @returns {LoadPictures}
 */
export function pictureLoader(api, drawn) {
  return async (media, frames, size, look) => {
    const draft = drawn();
    return draft ? api.pictures({ draft, media, frames, size: size && [size[0], size[1]], look }) : [];
  };
}
