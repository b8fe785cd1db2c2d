"""Videos as recorders, editors and phones leave them. Frame `n` is the grey `shade(n)`."""

import os
from contextlib import suppress

import av
import numpy as np

# The container, the codec, and the muxer's options.
KINDS = {
    "plain": ("mp4", "libx264", {}),
    "index-first": ("mp4", "libx264", {"movflags": "faststart"}),
    "fragmented": ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    "trimmed": ("mp4", "libx264", {"movflags": "faststart"}),
    "turned": ("mp4", "libx264", {}),
    "matroska": ("matroska", "libx264", {}),
    "webm": ("webm", "libvpx", {}),
    "streamed": ("webm", "libvpx", {"live": "1"}),
    "av1": ("mp4", "libsvtav1", {}),
    "avi": ("avi", "mpeg4", {}),
    "flv": ("flv", "libx264", {}),
    "ogg": ("ogg", "libvpx", {}),
    "asf": ("asf", "wmv2", {}),
    "program": ("mpeg", "mpeg2video", {}),
    "transport": ("mpegts", "libx264", {}),
    "gif": ("gif", "gif", {}),
}


def shade(number):
    return 20 + number * 8 % 208


def _open_at_usual_priority(context):
    """Run as root, SVT-AV1 makes the thread that opens it, and its own, real-time. They would starve the machine."""
    context.open()
    if os.path.isdir("/proc/self/task"):
        for thread in map(int, os.listdir("/proc/self/task")):
            with suppress(ProcessLookupError):
                if os.sched_getscheduler(thread) == os.SCHED_FIFO:
                    os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))


def write_kind(path, kind, width=160, height=96, frames=60, fps=30):
    """`trimmed` has an edit list that hides its first quarter, and `turned` is shown a quarter turn clockwise."""
    container_name, codec, options = KINDS[kind]
    with av.open(str(path), "w", format=container_name, container_options=options) as container:
        stream = container.add_stream(codec, rate=fps, options={"g": "30"})
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, "rgb8" if kind == "gif" else "yuv420p"
        if kind == "av1":
            _open_at_usual_priority(context)
        for number in range(frames):
            frame = av.VideoFrame.from_ndarray(np.full((height, width, 3), shade(number), np.uint8))
            frame.pts = number - (frames // 4 if kind == "trimmed" else 0)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if kind == "turned":
        data = bytearray(path.read_bytes())
        matrix = data.index(b"tkhd") + 44
        data[matrix : matrix + 20] = b"".join(n.to_bytes(4, signed=True) for n in (0, 65536, 0, -65536, 0))
        path.write_bytes(data)
    return path
