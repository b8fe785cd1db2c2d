"""From a keystroke to the repainted page, beside a Gradio app that does nothing."""

import json
import re
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import gradio as gr
from PIL import Image
from playwright.sync_api import Page, expect

from benchmarks.in_browser import visit
from benchmarks.timing import report
from tests.support import choose_recipe, chromium
from vlm_inspector.examples import OPENING_RECIPE
from vlm_inspector.recipes import load_recipe
from vlm_inspector.ui.app import launch

ROUNDS = 21
LONG_ROW_TOKENS = 32_000
TURNS = 200
IMAGES = 26
SUMMARY = '[data-testid="summary"]'
COUNT = "output"  # not its whole component, whose hidden timer changes before the reply comes
FLOOR = "a Gradio app that does nothing"

# Types into the focused field, and waits until the output has changed and that frame has been painted.
TIME_AN_EDIT = """async (selector) => {
  const output = () => document.querySelector(selector).textContent, before = output(), start = performance.now();
  document.execCommand("insertText", false, " a");
  while (output() === before) {
    if (performance.now() - start > 10000) throw new Error(`${selector} did not change`);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((painted) => setTimeout(painted));
  return (performance.now() - start) / 1000;
}"""

PASTE = "(field, text) => { field.focus(); field.value = text; field.dispatchEvent(new Event('input')) }"

COUNT_PICTURES = """() => {
  const send = fetch;
  window.pictureRequests = 0;
  window.fetch = (url, request) => {
    pictureRequests += /"fn_name":"pictures"/.test(request?.body);
    return send(url, request);
  };
}"""


def idle_app() -> gr.Blocks:
    with gr.Blocks(analytics_enabled=False) as blocks:
        field, output = gr.Textbox(lines=2), gr.HTML("<output>0</output>")
        field.change(lambda text: f"<output>{len(text)}</output>", field, output, show_progress="hidden")
    blocks.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    return blocks


def with_photo(page: Page, folder: Path) -> Page:
    photo = folder / "photo.jpg"
    Image.effect_noise((4000, 3000), 20).convert("RGB").save(photo, quality=90)
    page.get_by_test_id("upload").set_input_files(photo)
    page.wait_for_selector('img[alt^="photo.jpg"][src]')
    page.get_by_label("Text of turn 2").focus()
    return page


def long_texts(count: int, tokens: int) -> list[str]:
    """That many texts, each of that many tokens."""
    vocabulary = load_recipe(OPENING_RECIPE).vocabulary
    prose = "\n".join(path.read_text(encoding="utf-8") for path in sorted(Path(gr.__file__).parent.glob("b*.py")))
    ids = vocabulary.encode(prose)
    return [vocabulary.decode(ids[at * tokens : (at + 1) * tokens]) for at in range(count)]


def emptied(page: Page) -> Page:
    """Without the example's picture, and with room for a long row."""
    page.get_by_role("button", name="Remove chart.png").click()
    page.get_by_role("button", name="Options").click()
    page.locator('[name="max_length"]').fill("40000")
    page.get_by_role("button", name="Options (1 set)").click()
    return page


def editing(page: Page, turn: int) -> Page:
    expect(page.locator(SUMMARY)).to_contain_text(re.compile(r"^3[23],\d+ tokens"), timeout=30_000)
    page.get_by_label(f"Text of turn {turn}", exact=True).focus()
    return page


def with_long_answer(page: Page, text: str) -> Page:
    emptied(page).get_by_label("Text of turn 2").evaluate(PASTE, text)
    return page


def with_many_turns(page: Page) -> Page:
    texts = long_texts(TURNS, LONG_ROW_TOKENS // TURNS - 4)  # the template adds to each
    turns = [{"from": ("human", "gpt")[at % 2], "value": text} for at, text in enumerate(texts)]
    emptied(page).get_by_role("button", name="Dataset row").click()
    page.get_by_label("Dataset row").evaluate(PASTE, json.dumps({"conversations": turns}))
    page.get_by_role("button", name="Turns").click()
    return page


def with_many_images(page: Page, folder: Path) -> Page:
    paths = [folder / f"{number}.jpg" for number in range(IMAGES)]
    for path in paths:
        Image.effect_noise((1600, 1200), 20).convert("RGB").save(path)
    choose_recipe(page, "qwen2-vl")
    emptied(page).get_by_test_id("upload").set_input_files(paths)
    return page


def holding(page: Page, text: str) -> Page:
    page.locator("textarea").evaluate(PASTE, text)
    return page


def compare(title: str, ours: Page, floors: dict[str, Page]) -> None:
    contestants = {"VLM Inspector": (ours, SUMMARY)} | {name: (page, COUNT) for name, page in floors.items()}
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    ours.evaluate(COUNT_PICTURES)
    for _ in range(ROUNDS):
        for name, (page, output) in contestants.items():
            time.sleep(0.4)  # for whatever follows the last edit to end
            seconds[name].append(page.evaluate(TIME_AN_EDIT, output))
    report(title, {name: statistics.median(times) for name, times in seconds.items()}, FLOOR, "at most 1.5x")
    print(f"  requests for pictures: {ours.evaluate('pictureRequests')}")


def main() -> None:
    app, floor = launch(), idle_app()
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        floors = {FLOOR: holding(visit(browser, floor.local_url, COUNT), "Hello")}
        visitor = partial(visit, browser, app.local_url)
        compare("An edit beside a 12 MP photo", with_photo(visitor(), Path(folder)), floors)
        compare("A 32,000-token row, mostly images", editing(with_many_images(visitor(), Path(folder)), 2), floors)
        compare(f"A 32,000-token row of {TURNS} turns", editing(with_many_turns(visitor()), 2), floors)
        [text] = long_texts(1, LONG_ROW_TOKENS)
        ours = with_long_answer(visitor(), text)
        compare("An edit to the question of a 32,000-token row", editing(ours, 1), floors)
        floors["the same app, with that text in its field"] = holding(visit(browser, floor.local_url, COUNT), text)
        compare("An edit inside its 32,000-token answer", editing(ours, 2), floors)
    app.close(verbose=False)
    floor.close(verbose=False)


if __name__ == "__main__":
    main()
