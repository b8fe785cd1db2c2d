"""Which frames of a video each trainer takes."""

import math
from ctypes import c_float


def one_a_second(frame_count: int, fps: float, most: int) -> list[int]:
    """MiniCPM-V: a frame a second, thinned to the middles of `most` equal parts."""
    seconds = range(0, frame_count, round(fps))
    if len(seconds) <= most:
        return list(seconds)
    gap = len(seconds) / most
    return [seconds[int(part * gap + gap / 2)] for part in range(most)]


def evenly_spaced(frame_count: int, wanted: int) -> list[int]:
    """NumPy's linspace over the frames, rounded. Frames repeat in a short video."""
    step = (frame_count - 1) / max(1, wanted - 1)
    return [round(number * step) for number in range(wanted)]


def evenly_spaced_in_float32(frame_count: int, wanted: int) -> list[int]:
    """torch's linspace, rounded. It counts from the nearer end, and its error moves frames in long videos."""
    last = frame_count - 1
    step = c_float(last / max(1, wanted - 1)).value
    return [
        round(c_float(step * number if number < wanted // 2 else last - step * (wanted - 1 - number)).value)
        for number in range(wanted)
    ]


def paired_frame_count(frame_count: int, fps: float, wanted_fps: float, most: int) -> int:
    """qwen-vl-utils: an even number of frames near `wanted_fps`, at least four if the video has them."""
    return math.floor(min(max(frame_count / fps * wanted_fps, 4), most, frame_count) / 2) * 2


def from_the_start(frame_count: int, fps: float, wanted_fps: float, most: int) -> list[int]:
    """VILA with `fps`: frames at that rate, until `most` are taken."""
    step = 1 / wanted_fps
    return [int(number * step * fps) for number in range(min(most, math.ceil(frame_count / fps / step)))]
