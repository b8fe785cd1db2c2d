"""Dumps, and the command that reads them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.dumps.batches import END, TEXTS, padded, texts_of
from tests.support import llava_row, write_image
from vlm_inspector import InspectorError, inspect, inspect_batch
from vlm_inspector.render.terminal_batch import batch_lines

PIXELS = (2, 3, 4, 4)


def save(path, batch):
    if path.suffix == ".json":
        path.write_text(json.dumps({name: np.asarray(value).tolist() for name, value in batch.items()}))
    elif path.suffix == ".npz":
        np.savez_compressed(path, **batch)
    else:
        import torch
        from safetensors.torch import save_file

        tensors = {name: torch.from_numpy(value) for name, value in batch.items()}
        tensors = {name: value.bfloat16() if value.is_floating_point() else value for name, value in tensors.items()}
        (torch.save if path.suffix == ".pt" else save_file)(tensors, path)
    return path


@pytest.mark.parametrize("suffix", [".json", ".npz", ".safetensors", ".pt"])
def test_each_format_and_its_damaged_file(tmp_path, suffix):
    batch = padded() | {"pixel_values": np.zeros(PIXELS), "loss_mask": (padded()["labels"] != -100) * 1.0}
    batch["image_grid_thw"] = np.array([[1, 8, 12]] * 2)
    path = save(tmp_path / f"batch{suffix}", batch)
    result = inspect_batch(path, "qwen2-vl")
    assert texts_of(result) == TEXTS
    assert result.findings == []
    assert result.batch.pixel_shapes == {"pixel_values": [PIXELS]}
    for content in (path.read_bytes()[:200], b""):
        path.write_bytes(content)
        with pytest.raises(InspectorError, match=path.name):
            inspect_batch(path, "qwen2-vl")


def test_a_processors_own_object_is_read(tmp_path):
    import torch
    from transformers import BatchEncoding, BatchFeature

    for kind in (BatchFeature, BatchEncoding):
        torch.save(kind({name: torch.from_numpy(value) for name, value in padded().items()}), tmp_path / "batch.pt")
        assert texts_of(inspect_batch(tmp_path / "batch.pt", "qwen2-vl")) == TEXTS


def test_no_code_in_a_dump_runs(tmp_path):
    import torch

    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"input_ids": Maker()}, tmp_path / "batch.pt")
    np.savez(tmp_path / "batch.npz", input_ids=np.array([Maker()]))
    for name in ("batch.pt", "batch.npz"):
        with pytest.raises(InspectorError, match="could run code"):
            inspect_batch(tmp_path / name, "qwen2-vl")
    assert not (tmp_path / "made").exists()


def run(*arguments):
    command = [sys.executable, "-m", "vlm_inspector", "inspect-batch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def dataset(tmp_path):
    write_image(tmp_path / "a.png", 100, 100)
    rows = [
        llava_row(f"<image>\nWhat is number {word}?", f"It is {word}.", image="a.png") for word in ("one", "two", "six")
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    return tmp_path / "rows.json"


def test_the_command_diffs_each_row_with_its_own_however_they_were_shuffled(tmp_path, dataset):
    tensors = inspect(dataset, "qwen2-vl", collate=True).batch.tensors
    batch = {name: np.array(tensors[name])[[2, 0]] for name in ("input_ids", "labels")}
    batch["labels"][1, batch["labels"][1] == END] = -100
    arguments = save(tmp_path / "batch.npz", batch), "--recipe", "qwen2-vl", "--against", dataset

    diffs = json.loads(run(*arguments, "--json").stdout)["diffs"]
    assert [(diff["dataset_row"], {hunk["kind"] for hunk in diff["hunks"]}) for diff in diffs] == [
        (2, {"same"}),
        (0, {"same", "labels"}),
    ]
    shown = run(*arguments, "--save", tmp_path / "batch.html")
    assert shown.returncode == 1
    for words in ("error[stop-token-unlabelled]", "labels are shifted", "the same tokens and labels", "<|im_end|>*"):
        assert words in shown.stdout
    assert (tmp_path / "batch.html").exists()


def test_the_command_names_the_cause_of_a_bad_dump(tmp_path):
    done = run(save(tmp_path / "batch.json", {"input_ids": [[1]]}), "--tokenizer", "qwen2-vl")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: The batch has no labels")


def test_the_terminal_gives_waste_shapes_ranks_and_boundaries(dataset):
    def said(recipe, **options):
        result = inspect(dataset, recipe, options, collate=True)
        return result, "\n".join(line.plain for line in batch_lines(result))

    result, text = said("internvl", sequence_parallel_size=8)
    width, length = len(result.batch.ids[0]), result.rows[0].encoding.length
    assert f"{3 * (width - length)} padding" in text
    assert "[3, 1, 3, 448, 448]" in text
    assert f"rank 0: positions 0-{width // 8 - 1}, 0 trained" in text
    result, text = said("ms-swift", padding_free=True)
    assert f"boundaries {result.batch.tensors['cu_seq_lens_q']}, rows 0, 1, 2" in text
