"""Runs `vlm-inspector preflight` on a TRL script, in TRL's own environment, with faults planted in the rows."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import write_image
from tests.trainers.__main__ import QUIET, install

SCRIPT = Path(__file__).with_name("trl_train.py")
PLANTED = {"media-missing": [2], "media-corrupt": [3], "truncated-answer": [4], "duplicate-row": [5]}


def write_rows(folder):
    write_image(folder / "wide.jpg", 640, 200)
    write_image(folder / "square.jpg", 300, 300)
    (folder / "broken.jpg").write_text("not a picture")
    pairs = [
        ("wide", "A road."),
        ("square", "A box, seen from above."),
        ("missing", "A cat."),
        ("broken", "A dog."),
        ("square", "It goes on and " * 400),
        ("wide", "A road."),
    ]
    rows = [
        {
            "images": [str(folder / f"{name}.jpg")],
            "prompt": [{"role": "user", "content": "What is it?"}],
            "completion": [{"role": "assistant", "content": answer}],
        }
        for name, answer in pairs
    ]
    (folder / "rows.json").write_text(json.dumps(rows))


def main():
    with tempfile.TemporaryDirectory() as name:
        write_rows(folder := Path(name))
        train, env = [install("trl"), SCRIPT, folder], os.environ | QUIET
        command = [sys.executable, "-m", "vlm_inspector", "preflight", "--json", "--", *train]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE)
        subprocess.run([*train, folder / "counts.json"], env=env, check=True)
        counts = json.loads((folder / "counts.json").read_text())
        assert not list(folder.glob("output/*")), "the script trained"
    report = json.loads(done.stdout)
    found = {fault["code"]: [each["origin"]["index"] for each in fault["examples"]] for fault in report["faults"]}
    print(f"preflight on TRL: {report['rows']} rows, {report['tokens']}, {found}")
    assert done.returncode == 1 and not report["dataset_findings"]
    assert {code: found.get(code) for code in PLANTED} == PLANTED
    assert report["rows_with_errors"] == report["rejected"] == counts.count(None)
    totals = [sum(column) for column in zip(*filter(None, counts), strict=True)]
    assert [report["tokens"]["total"], report["tokens"]["labelled"]] == totals


if __name__ == "__main__":
    main()
