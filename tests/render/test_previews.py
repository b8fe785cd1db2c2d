import pytest
from PIL import Image

from tests.support import write_image, write_video
from vlm_inspector.errors import InspectorError
from vlm_inspector.media import Locator, measure
from vlm_inspector.media.previews import Look, fingerprint, previews
from vlm_inspector.sample import Media


def measured(path, kind="image"):
    media = Media(kind, path.name, str(path))
    measure(media, Locator())
    return media


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.jpg", "L"), ("a.png", "RGBA"), ("a.webp", "RGB"), ("a.gif", "P")],
)
def test_any_image_becomes_a_small_rgb_one(tmp_path, name, mode):
    (preview,) = previews(measured(write_image(tmp_path / name, 2048, 1024, mode)))
    assert (preview.mode, preview.size) == ("RGB", (1024, 512))


def test_pixels_are_as_the_trainer_gets_them(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    (rotated,) = previews(measured(write_image(tmp_path / "a.jpg", 200, 100, exif=exif)))
    assert rotated.size == (200, 100)
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    (clear,) = previews(measured(tmp_path / "clear.png"), size=(28, 14))
    assert (clear.size, clear.getpixel((3, 3))) == ((28, 14), (255, 0, 0))
    assert next(previews(measured(tmp_path / "a.jpg"), look=Look(upright=True))).size == (100, 200)
    assert next(previews(measured(tmp_path / "clear.png"), look=Look(on_white=True))).getpixel((3, 3)) == (255,) * 3


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mkv", "mov"])
def test_frames(tmp_path, suffix):
    video = measured(write_video(tmp_path / f"a.{suffix}", 500, 282, frames=5), "video")
    assert [frame.size for frame in previews(video, [0, 4])] == [(384, 217)] * 2


def test_a_huge_size_is_refused(tmp_path):
    with pytest.raises(InspectorError, match="too large to draw"):
        next(previews(measured(write_image(tmp_path / "a.jpg")), size=(50_000, 50_000)))


def test_fingerprints_tell_files_apart(tmp_path):
    first, second = (write_image(tmp_path / name) for name in ("a.jpg", "b.jpg"))
    assert fingerprint(measured(first)) == fingerprint(measured(first)) != fingerprint(measured(second))
