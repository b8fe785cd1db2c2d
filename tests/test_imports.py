"""The package is a good guest in someone's training script."""

import json
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import vlm_inspector

PACKAGE = Path(vlm_inspector.__file__).parent

# What other libraries do as they are imported is theirs, so they come first.
HOST = """
import gc, json, logging, os, random, signal, sys, warnings
import av, decord, numpy, pyarrow.parquet, requests, sentencepiece, tiktoken, tokenizers
from PIL import Image, ImageFile, PngImagePlugin

def state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    return {
        "warnings": repr(warnings.filters),
        "logging": {
            name: repr((each.level, each.filters, each.handlers))
            for name, each in loggers.items()
            if isinstance(each, logging.Logger) and (each.level or each.filters or each.handlers)
        },
        "environment": dict(os.environ),
        "pillow": [Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK],
        "blocked modules": [name for name, module in sys.modules.items() if module is None],
        "path": [os.getcwd(), *sys.path],
        "signals": [repr(signal.getsignal(each)) for each in (signal.SIGINT, signal.SIGTERM)],
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "random": hash((random.getstate(), numpy.random.get_state()[1].tobytes())),
    }

states = [state()]
import vlm_inspector
import vlm_inspector.recipes.trl.dry_run
states.append(state())
from vlm_inspector.examples import ASSETS
for recipe in ("nvila", "llamafactory"):
    vlm_inspector.inspect(ASSETS / "dataset.jsonl", recipe, collate=True).to_dict()
vlm_inspector.audit(ASSETS / "dataset.jsonl", "nvila").to_dict()
print(json.dumps([*states, state()]))
"""


def run(code):
    return json.loads(subprocess.check_output([sys.executable, "-c", code]))


def test_importing_and_using_the_library_changes_nothing_in_its_host():
    before, imported, used = run(HOST)
    assert imported == before
    assert used == before


def test_no_modules_import_each_other():
    graph = grimp.build_graph("vlm_inspector", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_name_in_a_package_hides_one_of_its_modules():
    """`import vlm_inspector.X.Y as m` would give that name in place of the module."""
    packages = [".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")]
    code = f"""
import importlib, inspect, json, pkgutil
hidden = []
for package in map(importlib.import_module, {[name for name in packages if ".served" not in name]}):
    for module in pkgutil.iter_modules(package.__path__):
        if not inspect.ismodule(vars(package).get(module.name, package)):
            hidden.append(package.__name__ + "." + module.name)
print(json.dumps(hidden))
"""
    assert run(code) == []


def test_no_two_core_classes_share_a_name():
    """The app and the models have vocabularies of their own."""
    root = Path(__file__).parents[1] / "vlm_inspector"
    core = [path for path in root.rglob("*.py") if path.relative_to(root).parts[0] not in ("ui", "inference")]
    names = Counter(name for path in core for name in re.findall(r"^class ([A-Z]\w*)", path.read_text("utf-8"), re.M))

    assert [name for name, count in names.items() if count > 1] == []
