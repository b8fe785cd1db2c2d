"""Times what the page does with an input, until its last call is answered and painted."""

import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

ROUNDS = 3

COUNT_CALLS = """
const send = fetch;
window.calls = 0;
window.fetch = async (url, request) => {
  if (!String(url).includes("component_server")) return send(url, request);
  calls++;
  try {
    const reply = await send(url, request);
    await reply.clone().arrayBuffer();
    return reply;
  } finally {
    calls--;
  }
};"""

# Each gets the rows as `text` and their `file`, and starts the work.
STARTS = {
    "Inspect": "vi.app.update({draft: {mode: 'row', text, row: 0, turns: [], files: []}, slots: {view: 'row'}})",
    "Batch": "put('[aria-label=\"Rows of the batch\"]', text)",
    "Dataset": """put('#vi-dataset [placeholder^=File]', file).form.querySelector('[role=switch]').checked = deep;
        document.querySelector('#vi-dataset [type=submit]').click()""",
}
STARTS["Compare"] = STARTS["Inspect"]

TIMED = """async ({text, file, deep}) => {
  const put = (selector, value) => {
    const field = Object.assign(document.querySelector(selector), {value});
    return field.dispatchEvent(new Event("input")), field;
  };
  const start = performance.now();
  START;
  for (let idle = 0, end; ; ) {
    await new Promise(requestAnimationFrame);
    await new Promise((painted) => setTimeout(painted));
    idle = calls ? 0 : idle + 1;
    if (idle === 1) end = performance.now();
    if (idle === 8) return (end - start) / 1000;
  }
}"""


def visit(browser: Browser, url: str, ready: str = ".vi-tile") -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(COUNT_CALLS)
    page.goto(url)
    page.wait_for_selector(ready)
    return page


def seconds_in_page(browser: Browser, url: str, tab: str, file: Path, deep: bool, columns: list[str]) -> float:
    """Each round is a new visitor, whose browser has no picture yet. `url` carries the recipe and its options."""
    seconds = []
    for _ in range(ROUNDS):
        page = visit(browser, url)
        page.get_by_role("tab", name=tab).click()
        for recipe in columns:
            page.get_by_test_id("add-recipe").select_option(recipe)
        time.sleep(1.5 if columns else 0.5)  # for the tab's own example to be drawn
        given = {"text": "" if tab == "Dataset" else file.read_text(), "file": str(file), "deep": deep}
        seconds.append(page.evaluate(TIMED.replace("START", STARTS[tab]), given))
        if complaint := "".join(page.get_by_role("alert").all_inner_texts()):
            raise SystemExit(complaint)
        page.close()
    return statistics.median(seconds)
