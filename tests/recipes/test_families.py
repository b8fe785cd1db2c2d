import json
import shutil
import subprocess
import sys
from pathlib import Path

import vlm_inspector
from tests.support import write_image

NEW_FAMILY = """
from msgspec.structs import replace
from vlm_inspector.families import qwen3_vl

FAMILY = replace(
    qwen3_vl.FAMILY, name="qwen9-vl", title="Qwen9-VL", name_pattern="qwen9-vl", model_types=("qwen9_vl",),
    template="qwen9", thinking_template=None, patch=32,
)
"""
CONFIGS = (
    {"model_name_or_path": "Qwen/Qwen9-VL-8B", "template": "qwen9", "stage": "sft"},
    {"model": "Qwen/Qwen9-VL-8B", "model_type": "qwen9_vl"},
)


def test_one_new_file_adds_a_family_to_both_trainers_and_their_configs(tmp_path):
    package = shutil.copytree(Path(vlm_inspector.__file__).parent, tmp_path / "vlm_inspector")
    (package / "families" / "qwen9_vl.py").write_text(NEW_FAMILY)
    write_image(tmp_path / "a.png", 640, 320)
    row = {"messages": [{"role": "user", "content": "<image>?"}, {"role": "assistant", "content": "A."}]}
    (tmp_path / "rows.json").write_text(json.dumps([row | {"images": ["a.png"]}]))

    for config in CONFIGS:
        (tmp_path / "train.yaml").write_text(json.dumps(config))
        command = [sys.executable, "-m", "vlm_inspector", "inspect", "rows.json", "--config", "train.yaml", "--json"]
        result = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=False).stdout)

        assert result["options"]["model"] == "qwen9-vl"
        assert result["rows"][0]["input_ids"].count(151655) == 10 * 5
