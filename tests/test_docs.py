"""The commands and the code in the docs run."""

import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

import vlm_inspector
from tests.inference.support import FIXTURES
from tests.server.running import running_app
from tests.support import llava_row
from tests.trainers.qwen_checkpoints import prepare
from vlm_inspector import cli
from vlm_inspector.examples import ASSETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TINY = str(FIXTURES / "tiny-nvila-lite")
ONLY_PARSED = ("app", "deploy", "preflight")  # they never end, need an account, or need a training script
TRAIN_YAML = "model_name_or_path: Qwen/Qwen3-VL-4B-Instruct\ntemplate: qwen3_vl_nothink\ndataset: d\ndataset_dir: .\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if re.match(r"(\w+=\S+ )*vlm-", line)]


def pages(having):
    return pytest.mark.parametrize("page", [page for page in PAGES if having(page)], ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def qwen_checkpoint(tmp_path_factory):
    prepare(folder := tmp_path_factory.mktemp("checkpoints"), ["qwen3-vl"])
    return folder / "qwen3-vl"


@pytest.fixture
def batch(tmp_path, monkeypatch, qwen_checkpoint):
    """The working folder gets the files that the docs name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ASSETS, "assets")
    Path("checkpoint").symlink_to(qwen_checkpoint)
    shutil.copy(ROOT / "docs/examples/my_recipe.py", ".")
    Path("images").mkdir()
    Image.open(ASSETS / "circle.png").convert("RGB").resize((64, 64)).save("photo.jpg")
    rows = [llava_row("<image>\nWhat is it?", f"Circle {number}.", image="photo.jpg") for number in range(8)]
    Path("train.json").write_text(json.dumps(rows))
    Path("train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("train.yaml").write_text(TRAIN_YAML)
    Path("train.sh").write_text("swift sft --model Qwen/Qwen3-VL-4B-Instruct --dataset ${DATA:-train.json}")
    columns = {"messages": "conversations", "images": "image"}
    entry = {"file_name": "train.json", "formatting": "sharegpt", "columns": columns}
    Path("dataset_info.json").write_text(json.dumps({"d": entry}))
    Path("output/v0").mkdir(parents=True)
    Path("output/v0/args.json").write_text(
        json.dumps({"model": "Qwen/Qwen3-VL-4B-Instruct", "dataset": ["train.json"]})
    )
    Path("audit.toml").write_text(blocks(ROOT / "docs/audit.md", "toml")[0])
    tensors = vlm_inspector.inspect("train.json", "llamafactory", collate=True).batch.tensors
    batch = {name: torch.tensor(tensors[name]) for name in ("input_ids", "labels", "attention_mask")}
    torch.save(batch, "batch.pt")
    return batch


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_names_its_language(page):
    assert all(re.findall(r"^```(.*)", page.read_text("utf-8"), re.MULTILINE)[::2])


@pages(commands)
def test_commands(page, batch, run_cli, monkeypatch):
    printed = ""
    for line in commands(page):
        words = shlex.split(line, comments=True)
        start = words.index("vlm-inspector")
        for variable in words[:start]:
            monkeypatch.setenv(*variable.split("="))
        if "<" in words:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"tokens: 1200, features 1536")))
            del words[-2:]
        name, *arguments = words[start + 1 :]
        if name in ONLY_PARSED:
            cli.build().commands[name].make_context(name, arguments)
            continue
        done = run_cli(name, *arguments, *(["--model", TINY] if name in ("chat", "score") else []))
        assert done.status in (0, 1) and done.out, f"{line}\n{done.err}"
        printed += done.out
    for shown in blocks(page, "text") if page.stem == "debugging" else ():
        assert all(" ".join(line.split()) in " ".join(printed.split()) for line in shown.splitlines()), shown


@pages(lambda page: blocks(page, "python"))
def test_code(page, batch, request):
    names = {
        "processor": "llamafactory",
        "loader": [batch],
        "dataset": [],
        "collate": lambda rows: batch,
        "DataLoader": torch.utils.data.DataLoader,
    }
    for code in blocks(page, "python"):
        if "Client(" in code:
            app = running_app()
            code = code.replace("http://127.0.0.1:7860", app.__enter__()[0])
            request.addfinalizer(lambda app=app: app.__exit__(None, None, None))
        exec(code.replace("Efficient-Large-Model/NVILA-Lite-2B", TINY), names)
