"""Damaged images are found by default, exactly where Pillow refuses them."""

import json
import random
import struct
import warnings
import zlib
from io import BytesIO

import pytest
from PIL import Image, ImageFile, ImageOps, PngImagePlugin

import vlm_inspector
from tests.support import llava_row
from vlm_inspector.media import Locator, measure
from vlm_inspector.media.soundness import is_proven_sound
from vlm_inspector.sample import Media

PROVEN = {
    "baseline": ("JPEG", "RGB", {}),
    "grey": ("JPEG", "L", {"optimize": True}),
    "exif": ("JPEG", "RGB", {"exif": b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0", "icc_profile": bytes(40)}),
    "profile": ("JPEG", "RGB", {"icc_profile": bytes(40), "comment": "A cat"}),
    "cmyk": ("JPEG", "CMYK", {}),
    "restarts": ("JPEG", "RGB", {"restart_marker_blocks": 2}),
    "progressive": ("JPEG", "RGB", {"progressive": True}),
    "mpo": ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    "png": ("PNG", "RGB", {}),
    "stored png": ("PNG", "RGBA", {"compress_level": 0}),
}
KINDS = PROVEN | {
    "palette": ("PNG", "P", {}),
    "apng": ("PNG", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (48, 40))]}),
    "webp": ("WEBP", "RGB", {}),
    "lossless webp": ("WEBP", "RGBA", {"lossless": True}),
    "gif": ("GIF", "P", {}),
    "bmp": ("BMP", "RGB", {}),
    "tiff": ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    "avif": ("AVIF", "RGB", {}),
    "jpeg 2000": ("JPEG2000", "RGB", {}),
    "ppm": ("PPM", "RGB", {}),
}
XMP = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
ROUNDS = 300


def saved(format="JPEG", mode="RGB", settings=None, size=(48, 40)):
    picture = Image.frombytes("RGB", size, random.Random(0).randbytes(3 * size[0] * size[1]))
    picture.convert(mode).save(file := BytesIO(), format, **settings or {})
    return file.getvalue()


def measured(data, headers_only=False):
    measure(media := Media("image", "a", data), Locator(), headers_only)
    return media


def damaged(whole, chance):
    data = bytearray(whole)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, length = chance.randrange(min(len(data), chance.choice([700, 10**9])) + 1), chance.choice([1, 2, 9, 300])
        marker = bytes([0xFF, chance.randrange(0xC0, 0x100)])
        new = chance.choice([chance.randbytes(length), bytes(length), marker, data[at // 2 :][:length], b""])
        data[at : at + chance.choice([len(new)] * 4 + [0, length, len(data)])] = new
    return bytes(data)


def chunks_of(png):
    position = 8
    while position < len(png):
        length, kind = struct.unpack_from(">I4s", png, position)
        yield kind, png[position + 8 : position + 8 + length]
        position += 12 + length


def png_of(chunks):
    sealed = (len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4) for kind, body in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(sealed)


def pillow_refuses(data):
    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(BytesIO(data)).convert("RGB")
    except Exception:
        return True
    return False


@pytest.fixture
def small_bombs(monkeypatch):
    """A damaged size would take seconds to decode."""
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_000_000)


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_is_pillows_on_seeded_damage(kind, small_bombs):
    whole, chance, refused = saved(*KINDS[kind]), random.Random(kind), 0
    assert not measured(whole).problem
    for number in range(ROUNDS):
        data = damaged(whole, chance)
        refused += (is_refused := pillow_refuses(data))
        assert bool(measured(data).problem) == is_refused, number
    assert 10 < refused < ROUNDS


def test_a_png_with_right_checksums_over_wrong_pixels(small_bombs):
    header, (_, pixels), end = chunks_of(saved("PNG"))
    chance = random.Random(0)
    for number in range(ROUNDS):
        stream = zlib.compress(damaged(zlib.decompress(pixels), chance)) if number % 2 else damaged(pixels, chance)
        data = png_of([header, (b"IDAT", stream[:999]), (b"IDAT", stream[999:]), end])
        assert bool(measured(data).problem) == pillow_refuses(data), number


@pytest.mark.parametrize("kind", PROVEN)
def test_ordinary_files_need_no_decoding(kind):
    data = saved(*PROVEN[kind])
    assert is_proven_sound(data, Image.open(BytesIO(data)))


def test_a_jpeg_too_wide_for_its_decoder():
    data = bytearray(saved())
    struct.pack_into(">H", data, data.index(b"\xff\xc0") + 7, 65_501)
    assert pillow_refuses(data) and measured(bytes(data)).problem


def test_a_host_that_loads_broken_images_hides_nothing(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert "truncated" in measured(saved()[:-200]).problem.message
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize(
    ("format", "is_filled_in"), [("JPEG", True), ("PNG", True), ("JPEG2000", True), ("WEBP", False)]
)
@pytest.mark.parametrize("deep", [False, True])
def test_a_trainer_that_loads_broken_images(format, is_filled_in, deep):
    row = llava_row("<image>", "A cat.", image=saved(format, size=(448, 448))[:-2000])
    codes = [each.code for each in vlm_inspector.inspect([row], "nvila", deep=deep).rows[0].findings]
    assert codes == ["media-corrupt", *["row-rejected"] * (not is_filled_in)]


@pytest.mark.parametrize("command", ["audit", "inspect"])
def test_the_command_finds_half_a_jpeg_unless_it_reads_only_headers(tmp_path, run_cli, command):
    (tmp_path / "a.jpg").write_bytes(saved()[:-200])
    row = {"messages": [{"role": "user", "content": "<image>Q"}, {"role": "assistant", "content": "A"}]}
    (file := tmp_path / "rows.jsonl").write_text(json.dumps(row | {"images": ["a.jpg"]}))
    for flags, is_found in (([], True), (["--no-deep"], True), (["--deep"], True), (["--headers-only"], False)):
        done = run_cli(command, file, "-r", "llamafactory", "--json", *flags)
        assert ("a.jpg does not decode" in done.out, json.loads(done.out)["headers_only"]) == (is_found, not is_found)
        assert done.status == 1 or not is_found
    assert run_cli(command, file, "-r", "llamafactory", "--deep", "--headers-only").status == 2


def test_a_damaged_frame_is_named():
    measure(media := Media("video", "clip", [saved(), saved()[:-200], saved()]), Locator())
    assert "clip has a frame, number 2, that does not decode" in media.problem.message
    assert (media.frame_count, media.loads_in_part) == (3, True)


@pytest.mark.parametrize("headers_only", [False, True])
def test_files_that_do_not_open_are_named_rightly(headers_only):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100)
    assert "HEIC" in measured(heic, headers_only).problem.message
    for format in ("WEBP", "GIF", "AVIF"):
        assert "video" not in measured(saved(format)[:14], headers_only).problem.message


def oriented():
    (exif := Image.Exif())[274] = 6
    text = PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n0\n{exif.tobytes().hex()}")
    *early, end = chunks_of(saved("PNG"))
    for format in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF"):
        yield pytest.param(saved(format, settings={"exif": exif.tobytes()}), id=f"exif in {format}")
    for format in ("JPEG", "WEBP", "AVIF"):
        yield pytest.param(saved(format, settings={"xmp": XMP.encode()}), id=f"xmp in {format}")
    yield pytest.param(saved("TIFF", settings={"tiffinfo": {700: XMP.encode()}}), id="xmp in TIFF")
    yield pytest.param(saved("PNG", settings={"pnginfo": text}), id="ImageMagick's text")
    yield pytest.param(png_of([*early, (b"eXIf", exif.tobytes()[6:]), end]), id="late exif")
    yield pytest.param(png_of([*early, (b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + XMP.encode()), end]), id="late xmp")


@pytest.mark.parametrize("data", list(oriented()))
def test_every_place_that_pillow_takes_an_orientation_from(data):
    media = measured(data)
    upright = (media.height, media.width) if media.orientation == 6 else (media.width, media.height)
    assert (media.width, media.height) == Image.open(BytesIO(data)).convert("RGB").size
    assert upright == ImageOps.exif_transpose(Image.open(BytesIO(data))).size == (40, 48)
