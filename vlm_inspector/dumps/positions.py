"""Checks what a batch tells the model of where its tokens lie: widths, position ids and the times of frames."""

import re
from collections.abc import Iterator

import numpy as np

from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import counted, listed
from vlm_inspector.findings import Finding
from vlm_inspector.readback.processor import Processor
from vlm_inspector.readback.rows import BatchRows, FoundRow
from vlm_inspector.readback.tensors import GRIDS

DEFAULT_FPS = 24  # what transformers assumes of a video that comes without its metadata
_TIMESTAMP = re.compile(r"<(\d+\.\d) seconds>")
_TIMING_FIX = "Pass each video's metadata, or the rate at which its frames were sampled, to the processor."


def position_findings(rows: BatchRows, processor: Processor) -> Iterator[Finding]:
    tensors, everyone = rows.tensors, list(range(len(rows.found)))
    misfits = tensors.misfits()
    for message in misfits.values():
        yield CHECKS["shapes-differ"].finding(Hit(message, rows=everyone))
    name = "position_ids"
    if name in misfits or not (lines := tensors.axes(name)):
        return
    axes = len(lines[0])
    grids = [grid for grid in GRIDS.values() if tensors.table(grid, 3)]
    is_flat_model = processor.has_mrope is False
    needs_mrope = grids and (processor.has_mrope or not processor.processor_class)
    if axes not in (1, 3, 4) or (axes > 1 and is_flat_model and not grids):
        wanted = f"the model of {processor.processor_class} takes one" if is_flat_model else "M-RoPE takes 3 or 4"
        hit = Hit(f"{name} has {axes} axes, and {wanted}.", "Leave the position ids to the model.", rows=everyone)
        yield CHECKS["shapes-differ"].finding(hit)
    elif needs_mrope and (flat := [row.place.row for row in rows.found if _is_flat(row, lines)]):
        fault = "has one axis" if axes == 1 else f"has {axes} axes that are alike on the placeholders"
        message = f"{name} {fault}, though the batch has {listed(grids)}, whose model needs M-RoPE."
        yield CHECKS["positions-flat"].finding(Hit(message, rows=flat))


def _is_flat(row: FoundRow, lines: list[np.typing.NDArray[np.int64]]) -> bool:
    """Under M-RoPE, the height and width of a picture's second placeholder differ."""
    axes, start = lines[row.place.line], row.place.start
    runs = [axes[-3:, start + run.start : start + run.stop] for run in row.encoding.runs if run.count > 1]
    return bool(runs) and all((run == run[0]).all() for run in runs)


def timing_findings(rows: BatchRows) -> Iterator[Finding]:
    """Qwen's processors fuse frames in pairs. Qwen3-VL writes each pair's time, and Qwen2.5-VL a pair's length."""
    sign = f"the sign of the default of {DEFAULT_FPS} fps, so the model is told"
    videos = [row for row in rows.found if any(media.kind == "video" for media in row.sample.media)]
    for row in videos:
        times = _TIMESTAMP.findall("".join(turn.text for turn in row.sample.turns))
        for video in np.split(times, [at for at, time in enumerate(times) if time == "0.0"]):
            if len(video) > 1 and list(video) == [f"{(2 * at + 0.5) / DEFAULT_FPS:.1f}" for at in range(len(video))]:
                message = (
                    f"In row {row.place.row} the timestamps step by 0.1 s, {sign} that "
                    f"{counted(len(video), 'pair')} of frames end at {video[-1]} s."
                )
                yield CHECKS["video-timing"].finding(Hit(message, _TIMING_FIX, rows=[row.place.row]))
                break
    if videos and np.isclose(rows.tensors.numbers("second_per_grid_ts"), 2 / DEFAULT_FPS, atol=1e-3).any():
        message = f"second_per_grid_ts is {2 / DEFAULT_FPS:.3f}, {sign} that its frames follow each other at once."
        yield CHECKS["video-timing"].finding(Hit(message, _TIMING_FIX, rows=[row.place.row for row in videos]))
