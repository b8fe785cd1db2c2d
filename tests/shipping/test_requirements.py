"""What each way of installing asks for. `make test-core` installs core for real."""

import ast
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.shipping.support import PROJECT, ROOT
from vlm_inspector import InspectorError
from vlm_inspector.vocab import builtin

CORE = tomllib.loads((ROOT / "core" / "pyproject.toml").read_text("utf-8"))["project"]
MODULES = {"pillow": "PIL", "pyyaml": "yaml"}
# Each is imported only after a check for what it needs.
IN_THE_TRAINERS_PYTHON = ("preflighting/driver/", "preflighting/startup/", "recipes/live/trainer_side/")
BEHIND_A_CHECK = (
    "ui/",
    "inference/",
    "recipes/trl/",
    "recipes/kit/scripts/",
    "formats/containers/arrow.py",
    "media/video_",
)


def named(project):
    return {each.name: each for each in map(Requirement, project["dependencies"])}


def test_core_asks_for_part_of_the_app_and_caps_nothing():
    assert named(CORE).keys() <= named(PROJECT).keys()
    assert {bound.operator for each in named(CORE).values() for bound in each.specifier} == {">="}
    assert CORE["scripts"] == PROJECT["scripts"]


def test_modules_import_only_cores_libraries_at_their_top():
    allowed = {MODULES.get(name, name) for name in named(CORE)} | sys.stdlib_module_names | {"vlm_inspector"}
    for path in (ROOT / "vlm_inspector").rglob("*.py"):
        if path.relative_to(ROOT / "vlm_inspector").as_posix().startswith(BEHIND_A_CHECK + IN_THE_TRAINERS_PYTHON):
            continue
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.partition(".")[0] in allowed, f"{path} imports {module}"


@pytest.mark.parametrize(
    ("system", "machine", "release", "wanted"),
    [
        ("darwin", "x86_64", "24.1.0", False),
        ("darwin", "arm64", "22.6.0", False),
        ("darwin", "arm64", "23.0.0", True),
        ("linux", "x86_64", "5.15.0-122.1-generic", True),
        ("win32", "AMD64", "10", True),
    ],
)
def test_decord_is_asked_for_only_where_it_has_a_wheel(system, machine, release, wanted):
    platform = {"sys_platform": system, "platform_machine": machine, "platform_release": release}
    platform["platform_version"] = f"{system.title()} Kernel Version {release}"
    assert named(PROJECT)["decord2"].marker.evaluate(platform) is wanted


@pytest.mark.parametrize("name", ["qwen", "llama3", "mistral"])
def test_a_missing_vocabulary_names_the_release_that_the_app_pins(name, monkeypatch):
    monkeypatch.setattr(builtin, "find_spec", lambda _: None)
    with pytest.raises(InspectorError, match="pip install --no-deps ") as raised:
        builtin._read(name, "tiktoken")
    assert str(raised.value).split("--no-deps ")[1].split()[0].replace("_", "-") in PROJECT["dependencies"]
