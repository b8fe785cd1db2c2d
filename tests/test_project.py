"""The files that repeat a fact stay in step."""

import re
import tomllib
from pathlib import Path

from vlm_inspector.recipes import manual

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_requirements_are_those_of_pyproject():
    """A Space installs requirements.txt before it has the package, so that file cannot point to pyproject.toml."""
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    listed = [line for line in lines if line and not line.startswith("#")]
    pinned = {"torch>=2.11": "torch==2.11.0", "torchvision>=0.26": "torchvision==0.26.0"}  # for ZeroGPU
    wanted = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["model"]
    assert listed == [pinned.get(line, line) for line in wanted]


def test_the_options_page_is_current():
    assert (ROOT / "docs" / "options.md").read_text("utf-8") == manual.page(), manual.__doc__


def test_links_in_the_docs_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
