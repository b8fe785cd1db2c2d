// The page's entry point. Its exports become `window.vi`: `mount` for Gradio, and `app` for tests and benchmarks.

import { mountBatch } from "../tabs/batch/tab.js";
import { mountCompare } from "../tabs/compare/tab.js";
import { mountDataset } from "../tabs/dataset/tab.js";
import { mountDiagnose } from "../tabs/diagnose/tab.js";
import { mountInspect } from "../tabs/inspect/tab.js";
import { mountModel } from "../tabs/model/tab.js";
import { start, app as store } from "./app.js";
import { connect } from "./calls.js";
import { withinLimit } from "./files.js";
import { adopt } from "./gradio.js";
import { mountHeader } from "./header.js";
import { connection, mountSession } from "./session.js";

/** @import { Component } from "./gradio.js" */
/** @import { View } from "./calls.js" */

/** @type {Record<string, (view: View<any, any>) => void>} */
const VIEWS = {
  header: mountHeader,
  inspect: mountInspect,
  dataset: mountDataset,
  batch: mountBatch,
  compare: mountCompare,
  model: mountModel,
  diagnose: mountDiagnose,
};

export const app = store;

/**
 * Runs once for each view, when it is first shown.
 * @param {Component} component
 * @param {{name: string, calls: string[], data: unknown}} view
 */
export function mount(component, { name, calls, data }) {
  const { root, send, upload } = adopt(component);
  const patientUpload = withinLimit((file) => connection.patiently(() => upload(file)), start.upload_bytes);
  VIEWS[name]({ root, api: connect(send, calls, connection), data, upload: patientUpload });
  if (name === "header") mountSession(root);
}
