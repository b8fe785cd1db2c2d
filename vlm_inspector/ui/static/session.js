// This page's connection to the app: the notice of what is wrong with it, and the way to log out.

import { fill, h } from "../../render/static/dom.js";
import { Connection, troubleIn } from "./connection.js";
import { button } from "./controls.js";

/** @import { Condition } from "./connection.js" */

const GREETING_PATIENCE = 10_000; // ms

export const connection = new Connection(async () => {
  const response = await fetch(route("alive"), { signal: AbortSignal.timeout(GREETING_PATIENCE) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
});

/** @param {HTMLElement} header */
export function mountSession(header) {
  const notice = h(".vi-connection", { role: "alert", "data-testid": "connection" });
  const leave = button("Log out", logOut, { hidden: "" });
  header.append(notice);
  header.querySelector(".vi-header")?.append(leave);
  connection.subscribe((condition) => {
    const trouble = troubleIn(condition);
    fill(notice, trouble && [h("span", trouble), wayOut(condition)]);
    leave.hidden = !condition.hasLogin || condition.mustLogIn;
  });
  connection.mended();
  for (const type of ["focus", "offline"]) addEventListener(type, () => connection.mended());
}

/** @param {Condition} condition */
function wayOut({ isCut, mustLogIn }) {
  if (isCut) return null;
  return mustLogIn ? button("Log in", () => location.reload()) : button("Close", () => connection.dismissRestart());
}

async function logOut() {
  await connection.patiently(() => fetch(route("logout"), { method: "POST" }));
  location.reload();
}

/** @param {string} name */
function route(name) {
  return `${location.pathname.replace(/\/$/, "")}/${name}`;
}
