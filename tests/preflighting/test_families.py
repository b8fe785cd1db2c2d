"""Pixels and the processor stay in another process, and the findings are the same as if they did not."""

import pytest
import transformers
from PIL import Image

from tests.recipes.trl_processors import BUILDERS
from vlm_inspector import inspect_batch, preflight


@pytest.mark.parametrize("family", BUILDERS)
def test_a_row_is_read_as_inspect_batch_reads_it(family):
    processor = BUILDERS[family](transformers)
    messages = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is it?"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "A wall."}]},
    ]

    def collate(images):
        text = processor.apply_chat_template([messages])
        batch = processor(text=text, images=[images], return_tensors="pt")
        return {**batch, "labels": batch["input_ids"]}

    image = Image.new("RGB", (400, 150), "red")
    report, direct = preflight([image], collate, batch_size=1), inspect_batch(collate([image]), processor)
    assert set(report.findings) == {finding.code for finding in direct.findings}
    assert report.table["features"].tolist() == [sum(each.features for each in direct.rows[0].encoding.visuals)]
    assert report.table["length"].tolist() == [direct.rows[0].encoding.length]
