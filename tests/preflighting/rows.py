"""A small dataset and collator with no torch in them, in which any fault can be planted."""

import numpy as np

from tests.dumps.batches import PICTURE, chat, padded
from vlm_inspector import preflight


def rows_of(count, **odd):
    """`odd` has further keys for some rows, as in row_3={"fault": ...}."""
    return [
        {"answer": f"There are {number}" + " very" * number + " many."} | odd.get(f"row_{number}", {})
        for number in range(count)
    ]


def collate(rows):
    for row in rows:
        row.get("fault", lambda: None)()
    pictures = sum(not row.get("text_only") for row in rows)
    batch = padded([chat(PICTURE * (not row.get("text_only")) + "How many?", row["answer"]) for row in rows])
    if pictures:
        batch |= {"image_grid_thw": np.array([[1, 8, 12]] * pictures), "pixel_values": np.ones((96 * pictures, 1176))}
    return batch


def checked(dataset, collate_fn=collate, **settings):
    return preflight(dataset, collate_fn, "qwen2-vl", **{"workers": 2} | settings)


def rows_with(report, code):
    return report.table.select(code=code).tolist()


def messages(report, code):
    (fault,) = [fault for fault in report.to_dict()["faults"] if fault["code"] == code]
    return [example["finding"]["message"] for example in fault["examples"]]


def general(report):
    return {finding.code: finding for finding in report.dataset_findings}
