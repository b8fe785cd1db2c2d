import os
import random
from io import BytesIO

import pytest
from PIL import Image

from tests.support import write_image, write_video
from vlm_inspector.media import Locator, measure
from vlm_inspector.media.jpeg import jpeg_header
from vlm_inspector.media.video import measured_video
from vlm_inspector.sample import Media


def measured(folder, name, kind="image"):
    media = Media(kind, name, name)
    measure(media, Locator([folder]))
    return media


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "RGB"), ("a.jpg", "L"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.webp", "RGB"), ("a.gif", "P")],
)
def test_images(tmp_path, name, mode):
    exif = Image.Exif()
    exif[274] = 6
    write_image(tmp_path / name, 30, 20, mode, exif=exif)
    media = measured(tmp_path, name)
    assert (media.width, media.height, media.mode, media.has_alpha) == (30, 20, mode, mode == "RGBA")
    assert media.orientation == (1 if mode == "P" else 6)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.mkv", "a.mov"])
def test_videos(tmp_path, name):
    write_video(tmp_path / name, 64, 48, frames=12, fps=6)
    media = measured_video(measured(tmp_path, name, "video"), "av")
    assert (media.width, media.height, media.frame_count, media.fps) == (64, 48, 12, 6)


@pytest.mark.parametrize("kind", ["image", "video"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"version https://git-lfs.github.com/spec/v1", "LFS"), (b"#EXTM3U\nb.mp4\n", "is not a")],
)
def test_unreadable_files(tmp_path, kind, content, cause):
    (tmp_path / "a").write_bytes(content)
    problem = measured(tmp_path, "a", kind).problem
    assert problem.code == "media-corrupt" and cause in problem.message


def test_missing_files(tmp_path):
    write_image(tmp_path / "a.png")
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, cause in {
        "a.jpg": "a.png exists",
        "b.jpg": "--media-root",
        "C:\\data\\b.jpg": "another machine",
        "s3://bucket/b.jpg": "remote",
        "data:image/png;base64,@@": "bad base64",
        "pipe.jpg": "not a regular file",
    }.items():
        assert cause in measured(tmp_path, name).problem.message


def test_the_quick_jpeg_header_never_disagrees_with_pillow():
    whole, chance, compared = write_image(BytesIO(), 33, 21, format="JPEG").getvalue(), random.Random(0), 0
    for _ in range(3000):
        data = bytearray(whole)
        data[chance.randrange(200)] = chance.randrange(256)
        if header := jpeg_header(bytes(data)):
            image = Image.open(BytesIO(data))
            assert (*image.size, image.mode) == header
            compared += 1
    assert compared > 1000
