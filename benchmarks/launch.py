"""From the command to the first painted page, beside a Gradio app that does nothing."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

from playwright.sync_api import Browser

from benchmarks.in_browser import visit
from benchmarks.timing import race, report
from tests.support import chromium

IDLE = """
import gradio as gr
with gr.Blocks(analytics_enabled=False) as blocks:
    gr.Textbox()
print(blocks.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)[1], flush=True)
blocks.block_thread()
"""
OURS, FLOOR = "VLM Inspector, with its example drawn", "a Gradio app that does nothing"


def launching(browser: Browser, arguments: list[str], ready: str, first: bool) -> Callable[[], None]:
    def run() -> None:
        with tempfile.TemporaryDirectory() as empty:
            caches = {"XDG_CACHE_HOME": empty, "MPLCONFIGDIR": empty, "PYTHONPYCACHEPREFIX": empty} if first else {}
            environment = os.environ | caches | {"TMPDIR": empty}
            with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, env=environment) as app:
                url = next(word for word in app.stdout.readline().decode().split() if word.startswith("http"))
                visit(browser, url, ready).close()
                app.kill()

    return run


def main() -> None:
    with chromium() as browser:
        for title, first in (("The first launch, with no cache and no bytecode", True), ("A later launch", False)):
            rivals = {
                OURS: launching(browser, ["-m", "vlm_inspector", "app", "--no-browser"], ".vi-grid img[src]", first),
                FLOOR: launching(browser, ["-c", IDLE], "textarea, input", first),
            }
            report(title, race(rivals, 3, warm_up=not first), FLOOR)


if __name__ == "__main__":
    main()
