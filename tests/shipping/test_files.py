"""What can be checked without installing anything. `make test-shipping` does the rest."""

import json
import shlex
import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.shipping.dockerfile import stages
from tests.shipping.support import PROJECT, ROOT, front_matter
from tests.shipping.with_pip import NEWEST, OLDEST
from vlm_inspector import cli

ZERO_GPU_PYTHONS = ("3.10", "3.12")
RUNNING = ("ENV", "USER", "WORKDIR", "VOLUME", "EXPOSE", "HEALTHCHECK", "STOPSIGNAL", "ENTRYPOINT", "CMD")


def test_the_spaces_settings_suit_the_project():
    settings = front_matter()
    gradio = next(each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "gradio")
    assert settings["sdk"] == "gradio" and settings["sdk_version"] in gradio.specifier
    assert settings["python_version"] in ZERO_GPU_PYTHONS
    assert settings["python_version"] in SpecifierSet(PROJECT["requires-python"])
    assert (ROOT / settings["app_file"]).is_file()
    assert len(settings["short_description"]) <= 60  # the Hub refuses more


def test_the_pythons_tried_are_the_ends_of_those_supported():
    supported = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(30)))
    assert (supported[0], supported[-1]) == (OLDEST, NEWEST)


def test_both_images_run_alike_and_not_as_root():
    cpu, cuda = ([step for step in stages()[name] if step[0] in RUNNING] for name in ("cpu", "cuda"))
    assert cpu == cuda
    assert dict(cpu)["USER"] == "1000:1000"


def test_the_images_command_is_one_that_the_program_takes():
    name, *arguments = json.loads(dict(stages()["cpu"])["CMD"])
    app = cli.build().commands[name]
    assert app.make_context(name, arguments).params["port"] == int(dict(stages()["cpu"])["EXPOSE"])


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_the_images_check_of_the_tokenizers_runs(target):
    program, *arguments = shlex.split(dict(stages()[target])["RUN"])
    assert program == "python"
    assert subprocess.run([sys.executable, *arguments], cwd=ROOT).returncode == 0
