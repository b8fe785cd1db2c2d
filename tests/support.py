"""Builders that many tests share."""

import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import av
from PIL import Image
from playwright.sync_api import sync_playwright

from vlm_inspector.sample import Media, Sample, Turn

DATA = Path(__file__).parent / "data"
CODECS = {".webm": "libvpx-vp9"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


def write_image(path, width=640, height=480, mode="RGB", **save_options):
    Image.new("RGB", (width, height), (120, 130, 140)).convert(mode).save(path, **save_options)
    return path


def write_video(path, width=320, height=240, frames=60, fps=30):
    picture = av.VideoFrame.from_image(Image.new("RGB", (width, height), (120, 130, 140))).reformat(format="yuv420p")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(CODECS.get(Path(path).suffix, "libx264"), rate=int(fps))
        codec = stream.codec_context
        codec.options = {"preset": "ultrafast"} if codec.name == "libx264" else {"deadline": "realtime"}
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        for number in range(frames):
            picture.pts = number
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def llava_row(*texts, **media):
    """Alternating questions and answers: `llava_row("<image>\\nWhat?", "A cat.", image="a.jpg")`."""
    turns = [{"from": "gpt" if number % 2 else "human", "value": text} for number, text in enumerate(texts)]
    return {**media, "conversations": turns}


def sized_image(width=640, height=480):
    """A measured image with no file behind it."""
    return Media("image", "photo.jpg", "photo.jpg", width=width, height=height)


def sized_video(width=320, height=240, frames=60, fps=30.0):
    return Media("video", "clip.mp4", "clip.mp4", width=width, height=height, frame_count=frames, fps=fps)


def sample_of(*texts, media=()):
    turns = [Turn("assistant" if number % 2 else "user", text) for number, text in enumerate(texts)]
    return Sample(turns, list(media))


def choose_recipe(page, name):
    """In the header's two menus. A recipe that holds a family gets the one that it has by default."""
    from vlm_inspector.recipes import load_recipe

    recipe = load_recipe(name)
    page.get_by_test_id("trainer-menu").first.select_option(recipe.trainer)
    page.get_by_test_id("model-menu").first.select_option(label=recipe.model_title)
