// The Link button, and the opening of its links. links.js has their form, and ui/links.py their samples.

import { fill, h } from "../../render/static/dom.js";
import { batchDump, batchRows } from "../tabs/batch/slots.js";
import { board } from "../tabs/compare/board.js";
import { viewed } from "../tabs/inspect/intake.js";
import { app, start, unusedFromLink, visit } from "./app.js";
import { messageOf } from "./calls.js";
import { button } from "./controls.js";
import { tabIds } from "./gradio.js";
import { FRAGMENT, packed, travelling, unpacked } from "./links.js";

/** @import { Child } from "../../render/static/dom.js" */
/** @import { Linked } from "./links.js" */
/** @import { EditorSample, HeaderApi } from "./payloads.js" */

const SHOWN_LENGTH = 70; // characters of an address

export class Sharing {
  button = button("Link", () => this.copy().catch((error) => this.say(`No link was made. ${messageOf(error)}`)), {
    title: "Copy a link to this sample, its recipe and its options. Pictures go as their sizes only",
  });
  message = h("span");
  standIns = h(
    "span",
    { hidden: "", "data-testid": "stand-ins" },
    " This sample came in a link, so grey stand-ins of the same size take the place of its pictures.",
    " The tokens are the same. Drop a file of the same name to see it.",
  );
  notice = h(".vi-note.vi-link-notice", { role: "status", "data-testid": "link-notice" }, this.message, this.standIns);
  /** What the message is about. */
  about = app.current;

  /** @param {HeaderApi} api */
  constructor(api) {
    this.api = api;
    app.subscribe(({ draft, tab }) => {
      const { files, others } = (tab === "batch" && batchRows.value) || draft;
      this.standIns.hidden = ![...files, ...(others ?? [])].some(({ stand_in }) => stand_in && !stand_in.problem);
      if (this.about !== app.current) this.say(null);
    });
    this.sayUnused(unusedFromLink);
    addEventListener("hashchange", () => this.receive());
    this.receive();
  }

  /** @param {Child} message */
  say(message) {
    this.about = app.current;
    fill(this.message, message);
  }

  /** @param {string[]} unused */
  sayUnused(unused) {
    this.say(unused.length > 0 && `Not taken from the link: ${unused.join(", ")}.`);
  }

  async copy() {
    const { draft, tab, ...state } = app.state;
    const choices = [state, ...(tab === "compare" ? (board.value?.columns ?? []) : [])];
    const columns = choices.map((choice) => travelling(start, choice));
    const missing = [
      ...columns.flatMap(({ names }) => names),
      ...(tab === "batch" && batchDump.value ? ["your saved batch"] : []),
    ];
    const rows = tab === "batch" && batchRows.value;
    /** @type {Linked} */
    const linked = {
      choices: columns.map(({ choice }) => choice),
      against: board.value?.against ?? 1,
      tab,
      view: viewed.value,
      draft: await this.api.for_link(draft),
      batch: rows ? await this.api.for_link(rows) : null,
    };
    const url = `${location.origin}${location.pathname}${await packed(linked)}`;
    // The clipboard is closed to a page that came by plain HTTP from another machine.
    const copied = await navigator.clipboard?.writeText(url).then(
      () => "Copied ",
      () => null,
    );
    this.say([
      [copied, h("a", { href: url }, `${url.slice(0, SHOWN_LENGTH)}…`)],
      " It holds the sample's text, and each picture's size but not its pixels.",
      missing.length > 0 && ` It leaves out ${[...new Set(missing)].join(" and ")}.`,
    ]);
  }

  /** A link is taken once and then leaves the address, or a reload would put it over later work. */
  receive() {
    const fragment = location.hash;
    // In turn, or a slow link would land on top of a later one.
    if (fragment.startsWith(FRAGMENT)) this.#received = this.#received.then(() => this.#take(fragment));
    return this.#received;
  }

  #received = Promise.resolve();

  /** @param {string} fragment */
  async #take(fragment) {
    document.body.classList.add("vi-linking");
    try {
      await this.open(await unpacked(fragment));
    } catch {
      this.say(h("b.vi-bad", "This link is damaged or cut short, so what you see is not its sample."));
    }
    document.body.classList.remove("vi-linking");
  }

  /** @param {Linked} linked comes from anyone, so each part is checked */
  async open({ choices, against, tab, view, draft, batch }) {
    const checked = (/** @type {EditorSample} */ sample) => this.api.from_link(sample);
    const [own, rows] = await Promise.all([checked(draft), batch && checked(batch)]);
    const taken = choices.slice(0, start.most_columns).map((choice) => travelling(start, choice));
    const [first, ...columns] = taken.map(({ choice }) => choice);
    const slots = {
      ...viewed.to(view === "row" ? "row" : "turns").slots,
      ...(tab === "compare" && board.to({ columns, against: columns[against - 1] ? Number(against) : 1 }).slots),
      ...(tab === "batch" && { ...batchRows.to(rows || null).slots, ...batchDump.to(null).slots }),
    };
    history.replaceState(history.state, "", location.pathname + location.search);
    visit("opening the link", { ...first, draft: own, slots, tab: tabIds().includes(tab) ? tab : "inspect" });
    this.sayUnused(taken.flatMap(({ unused }) => unused));
  }
}
