"""Padding that counts in the loss belongs to a row."""

import numpy as np
import pytest

from tests.dumps.batches import PAD, padded
from tests.support import sample_of
from vlm_inspector import inspect_batch
from vlm_inspector.dumps.against import diff_rows
from vlm_inspector.recipes import load_recipe
from vlm_inspector.render.batch import batch_payload


@pytest.mark.parametrize("left", [False, True])
def test_it_is_in_the_rows_count_faults_and_diff(left):
    tensors = padded(left=left)
    padding = (tensors["attention_mask"] == 0).sum(1).tolist()
    tensors["labels"] = np.where(tensors["attention_mask"], tensors["labels"], PAD)
    own = inspect_batch(tensors, "qwen2-vl")
    payload = batch_payload(own)
    assert payload["facts"].trained_padding == {1: padding[1], 2: padding[2]}
    assert sum(row["counts"][2] for row in payload["rows"]) + sum(padding) == payload["facts"].trained
    assert [[fault["code"] for fault in row["faults"]] for row in payload["rows"]] == [[], *[["padding-labelled"]] * 2]

    (diff,) = diff_rows(own, [2], load_recipe("ms-swift"), [sample_of("Say hello.", "Hello!")])
    (item,) = diff.hunks[0 if left else -1].left
    assert (item.token, item.count, item.trained) == (PAD, padding[2], True)
    assert f"{padding[2]} padding positions" in diff.notes[-1]
