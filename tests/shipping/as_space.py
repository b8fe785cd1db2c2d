"""The files that `deploy` uploads, installed and started as a Space does it: on a CPU, then on ZeroGPU."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.inference.support import FIXTURES
from tests.shipping.mock import mock_server
from tests.shipping.support import as_user, front_matter, isolated, new_environment, only, pip_install, serving
from tests.shipping.use import use_the_page, visit
from tests.support import llava_row, write_image
from vlm_inspector.cli.deploy import UPLOADED
from vlm_inspector.inference.catalog import NVILA_8B, SMOLVLM

VARIABLES = {
    "SYSTEM": "spaces",
    "SPACE_ID": "someone/vlm-inspector",
    "SPACE_HOST": "127.0.0.1",
    "GRADIO_SERVER_NAME": "0.0.0.0",
    "GRADIO_SSR_MODE": "true",
    "PYTHONUNBUFFERED": "1",
    "HF_HUB_OFFLINE": "1",
}


def check(folder, source):
    settings = front_matter()
    programs = new_environment(folder / "environment", settings["python_version"])
    pip_install(programs, "-r", source / "requirements.txt", f"gradio[oauth,mcp]=={settings['sdk_version']}", "spaces")
    for use in (on_a_cpu, on_zero_gpu, on_zero_gpu_with_no_model):
        home = folder / "home"
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(source, home, ignore=only(source, UPLOADED))
        isolated(use, [programs / "python", settings["app_file"]], home)
        print(f"space: works {use.__name__.replace('_', ' ')}", flush=True)


def on_a_cpu(command, home):
    with serving(command, **as_user(home, **VARIABLES, **cached(SMOLVLM, home))), visit() as page:
        use_the_page(page)
        refuses_the_servers_files(page, home)
        page.get_by_role("tab", name="Model").click()
        page.get_by_role("button", name="Load model").click()
        ask(page)
        expect(page.get_by_role("button", name="Put in the sample")).to_be_visible()


def on_zero_gpu(command, home):
    """The real `spaces` package packs the model and asks for a GPU. The mock says that the quota is spent."""
    with zero_gpu(command, home, cached(NVILA_8B, home)) as (page, asked):
        use_the_page(page)
        page.get_by_role("tab", name="Model").click()
        expect(page.get_by_test_id("loader")).to_contain_text("torch on a GPU")
        ask(page)
        expect(page.locator("#vi-model")).to_contain_text("GPU limit")
        assert "/schedule" in asked


def on_zero_gpu_with_no_model(command, home):
    with zero_gpu(command, home, {}) as (page, _):
        page.get_by_role("tab", name="Model").click()
        expect(page.get_by_test_id("loader")).to_contain_text("the Hub did not give it")


@contextmanager
def zero_gpu(command, home, variables):
    asked = []

    def scheduler(path, _):
        asked.append(path)
        return (429, {"left": 0, "wait": 60}) if path == "/schedule" else (200, {})

    with mock_server(scheduler) as url:
        user = as_user(home, **VARIABLES, **variables, SPACES_ZERO_GPU="true", SPACES_ZERO_DEVICE_API_URL=url)
        with serving(command, **user), visit() as page:
            assert asked == ["/startup-report"]
            yield page, asked


def cached(name, home):
    """Puts a tiny checkpoint in a Hub cache under this name, and gives the variable that points there."""
    repository, commit = home / "hub" / f"models--{name.replace('/', '--')}", "0" * 40
    shutil.copytree(FIXTURES / "tiny-nvila", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    return {"HF_HUB_CACHE": str(home / "hub")}


def ask(page):
    page.get_by_label("Your question").fill("What is this?")
    page.keyboard.press("Enter")


def refuses_the_servers_files(page, home):
    page.get_by_role("tab", name="Inspect").click()
    page.get_by_role("button", name="Dataset row", exact=True).click()
    private = write_image(home / "private.png")
    page.get_by_label("Dataset row").fill(json.dumps(llava_row("<image>\nWhat?", "A cat.", image=str(private))))
    expect(page.locator("#vi-inspect")).to_contain_text("private.png")
    expect(page.get_by_test_id("summary")).not_to_contain_text("trained")
    page.get_by_role("button", name="Chart", exact=True).click()
