"""One import of the trainer serves every config here, so the tests that need it stand in one file."""

import json

import pytest

from tests.live.environment import trainer_python
from tests.support import write_image, write_video

TAGS = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
TAGS |= {"system_tag": "system", "function_tag": "function_call", "observation_tag": "observation"}


@pytest.fixture(scope="session")
def python():
    return trainer_python()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_image(folder / "wide.jpg", 640, 480)
    write_image(folder / "tall.png", 300, 500)
    write_video(folder / "clip.mp4", 160, 96, 30, 10)
    (folder / "cut.jpg").write_bytes((folder / "wide.jpg").read_bytes()[:900])
    return folder


@pytest.fixture(scope="session")
def write_config(folder):
    def write(name, rows, columns=None, **values):
        """A LLaMA-Factory config for a GPU cluster, with its own rows."""
        (folder / name).mkdir()
        (folder / name / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        entry = {"file_name": "rows.jsonl", "formatting": "sharegpt", "tags": TAGS}
        entry["ranking"] = "chosen" in rows[0]
        entry["columns"] = {column: column for column in columns or {key for row in rows for key in row}}
        (folder / name / "dataset_info.json").write_text(json.dumps({"rows": entry}))
        usual = {"stage": "sft", "do_train": True, "dataset": "rows", "dataset_dir": str(folder / name)}
        usual |= {"media_dir": str(folder), "output_dir": str(folder / "output"), "trust_remote_code": True}
        usual |= {"bf16": True, "deepspeed": "zero3.json", "enable_liger_kernel": True, "report_to": "wandb"}
        (folder / name / "train.yaml").write_text(json.dumps(usual | values))
        return folder / name / "train.yaml"

    return write
