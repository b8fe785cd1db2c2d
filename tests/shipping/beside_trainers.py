"""Install ./core beside each trainer, and use it there: `make test-core`.

The trainer's environment is left as it is: pip installs into an empty one that sees its packages.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.shipping.support import ROOT, pip_install, run
from tests.trainers import qwen_checkpoints
from tests.trainers.__main__ import QUIET, RECIPES, install
from vlm_inspector import audit, inspect
from vlm_inspector.examples import ASSETS

MOST_ADDED = 10
# Environments that hold no trainer: the barest that has transformers 4, and the lowest versions that core allows.
OTHERS = ("transformers-4.49", "lowest")
SOURCES = {"trl": f"git+{ROOT.as_uri()}#subdirectory=core"}  # the last commit


def lowest_requirements():
    wanted = tomllib.loads((ROOT / "core" / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return [requirement.replace(">=", "==") for requirement in wanted]


def environment(name, folder):
    """Gives its `bin`."""
    run(sys.executable, "-m", "venv", folder)
    programs = folder / "bin"
    if name in OTHERS:
        pip_install(programs, "transformers==4.49.0", *(lowest_requirements() if name == "lowest" else ()))
    else:
        (theirs,) = install(name).parents[1].glob("lib/python*/site-packages")
        (ours,) = folder.glob("lib/python*/site-packages")
        (ours / "trainer.pth").write_text(f"{theirs}\n")
    return programs


def installed(programs, variables):
    listed = subprocess.check_output([programs / "pip", "list", "--format=json"], env=variables, cwd=programs)
    return {each["name"].lower(): each["version"] for each in json.loads(listed)}


def check(name, scratch):
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | QUIET
    variables |= {"HF_HUB_OFFLINE": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    programs = environment(name, scratch / name)
    before = installed(programs, variables)
    run(programs / "pip", "install", "-q", SOURCES.get(name, ROOT / "core"), env=variables)
    after = installed(programs, variables)
    added = sorted(after.keys() - before.keys())
    assert before.items() <= after.items(), f"pip changed {before.items() - after.items()}"
    assert len(added) <= MOST_ADDED, added

    here = {"env": variables, "cwd": scratch}
    run(programs / "python", "-P", Path(__file__).with_name("use_core.py"), scratch / "qwen2.5-vl", **here)
    use_the_commands(programs / "vlm-inspector", scratch, after, here)
    print(f"{name}: works; changes nothing and adds {len(added)}: {', '.join(added)}", flush=True)


def use_the_commands(program, scratch, packages, here):
    def command(*arguments, status=(0, 1)):
        done = subprocess.run([program, *arguments], capture_output=True, text=True, **here)
        assert done.returncode in status and "Traceback" not in done.stderr, (arguments, done.returncode, done.stderr)
        return done

    checkpoint, data = scratch / "qwen2.5-vl", scratch / "images.jsonl"
    options = {"tokenizer": str(checkpoint)}
    own = (data, "--recipe", "qwen2-vl", "--set", f"tokenizer={checkpoint}", "--media-root", ASSETS)
    rows = json.loads(command("inspect", *own, "--json").stdout)["rows"]
    expected = inspect(data, "qwen2-vl", options, ASSETS).to_dict()["rows"]
    assert [row.get("labels") for row in rows] == [row.get("labels") for row in expected]
    report = json.loads(command("audit", *own, "--json", "--save", "report.html", "--force").stdout)
    expected = audit(data, "qwen2-vl", options, ASSETS).to_dict()
    assert all(report[key] == expected[key] for key in ("rows", "outcomes", "tokens", "findings"))
    assert "trained" in command("inspect", *own, "--row", "0", "--save", "row.html").stdout
    assert "trained" in command("inspect-batch", "batch.json", "--tokenizer", checkpoint).stdout
    assert "qwen2-vl" in command("compare", *own, "--recipe", "qwen2-vl:max_length=64").stdout
    assert "llamafactory" in command("recipes").stdout
    assert "no-labels" in command("explain").stdout

    (scratch / "rows.parquet").write_bytes(b"PAR1" + bytes(8) + b"PAR1")
    missing = [("app", "--no-browser"), ("inspect", data, "--recipe", "internvl")]
    if "pyarrow" not in packages:
        missing.append(("inspect", "rows.parquet", *own[1:]))
    if "matplotlib" not in packages:
        missing.append(("inspect", *own, "--save", "row.png"))
    if "torch" not in packages:
        missing.append(("chat", "--image", ASSETS / "chart.png", "--ask", "What?"))
    for arguments in missing:
        assert "pip install" in command(*arguments, status=[2]).stderr, arguments
    video = command("inspect", "video.jsonl", *own[1:], "--json", status=(0, 1, 2))
    assert '"encoded"' in video.stdout or "pip install" in video.stdout + video.stderr, video.stdout


def write_inputs(scratch):
    qwen_checkpoints.prepare(scratch)
    lines = (ASSETS / "dataset.jsonl").read_text("utf-8").splitlines(keepends=True)
    (scratch / "images.jsonl").write_text("".join(line for line in lines if "mp4" not in line), "utf-8")
    turns = [{"from": "human", "value": "<video>What moves?"}, {"from": "gpt", "value": "A ball."}]
    (scratch / "video.jsonl").write_text(json.dumps({"video": "clip.mp4", "conversations": turns}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*OTHERS, *RECIPES])
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name in parser.parse_args().names:
            check(name, Path(folder))


if __name__ == "__main__":
    main()
