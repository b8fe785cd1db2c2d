import base64
import subprocess
import sys
from io import BytesIO
from random import Random

import pytest
from PIL import Image

import vlm_inspector
from tests.support import llava_row, write_image
from tests.videos import KINDS, shade, write_kind
from vlm_inspector.media import decode_frames, video
from vlm_inspector.media.cut_short import is_cut_short
from vlm_inspector.media.previews import preview_urls
from vlm_inspector.render.payload import look_of, row_payload

LF, SWIFT = "llamafactory", "ms-swift"
STATE_NO_LENGTH = {"fragmented", "streamed", "program", "transport"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for kind in KINDS:
        write_kind(folder / f"{kind}.mp4", kind)  # the suffix says nothing
    return folder


def rows_of(path):
    return [llava_row("<video>", "A.", video=str(path))]


def inspected(path, recipe, **settings):
    return vlm_inspector.inspect(rows_of(path), recipe, **settings)


def faults(result):
    return {finding.code for finding in result.rows[0].findings if finding.severity != "note"}


@pytest.mark.parametrize(
    ("recipe", "kind", "size", "frames", "codes"),
    [
        (LF, "plain", (160, 96), [0, 19, 39, 59], set()),
        (LF, "fragmented", (160, 96), [*range(60)], {"feature-count-mismatch"}),
        (LF, "streamed", (160, 96), [*range(60)], set()),
        (LF, "matroska", (160, 96), [*range(60)], set()),
        (LF, "trimmed", (160, 96), [0, 29], {"feature-count-mismatch"}),
        (LF, "turned", (160, 96), [0, 19, 39, 59], {"exif-rotated"}),
        (SWIFT, "fragmented", (160, 96), [0, 20, 39, 59], set()),
        (SWIFT, "trimmed", (160, 96), [0, 20, 39, 59], set()),
        (SWIFT, "turned", (96, 160), [0, 20, 39, 59], set()),
        ("qwen2-vl", "trimmed", (160, 96), [0, 15, 29, 44], set()),
        ("qwen2-vl", "turned", (160, 96), [0, 20, 39, 59], {"exif-rotated"}),
        ("nvila", "trimmed", (160, 96), [0, 6, 13, 19, 25, 31, 38, 44], set()),
        ("nvila", "turned", (96, 160), [0, 8, 17, 25, 34, 42, 51, 59], set()),
    ],
)
def test_each_recipe_sees_what_its_trainers_decoder_does(folder, recipe, kind, size, frames, codes):
    result = inspected(folder / f"{kind}.mp4", recipe, deep=True, options={"max_length": 20_000})
    row = result.rows[0]
    [media] = row.sample.media

    assert ((media.width, media.height), list(row.encoding.visuals[0].frames), faults(result)) == (size, frames, codes)
    assert next(decode_frames(media, frames[-1:])).size == size
    assert row_payload(result)


@pytest.mark.parametrize("recipe", [SWIFT, "nvila"])
def test_a_live_recording_is_refused_by_the_decoders_that_need_a_length(folder, recipe):
    assert "states no length" in inspected(folder / "streamed.mp4", recipe).rows[0].rejection.why


@pytest.mark.parametrize("kind", ["gif", "av1"])
def test_what_only_a_newer_decord_reads_does_not_pass(folder, kind):
    assert "decord 0.6" in inspected(folder / f"{kind}.mp4", SWIFT).rows[0].rejection.why
    assert faults(inspected(folder / f"{kind}.mp4", LF)) == set()


def test_one_sample_is_measured_anew_for_each_recipe(folder):
    comparison = vlm_inspector.compare(rows_of(folder / "turned.mp4"), [LF, SWIFT])

    assert [column.inspection.rows[0].sample.media[0].width for column in comparison.columns] == [160, 96]


@pytest.mark.parametrize(("recipe", "size"), [(LF, (160, 96)), (SWIFT, (96, 160))])
def test_a_page_gets_its_previews_from_the_same_decoder(folder, recipe, size):
    result = inspected(folder / "turned.mp4", recipe)
    [unmeasured] = next(vlm_inspector.formats.read_samples(rows_of(folder / "turned.mp4"))).media

    [url] = preview_urls(unmeasured, [3], None, look_of(result.rows[0].sample.media[0], result.recipe))

    assert Image.open(BytesIO(base64.b64decode(url.partition(",")[2]))).size == size


@pytest.mark.parametrize(("kind", "hidden"), [("plain", 0), ("trimmed", 200), ("matroska", 0), ("transport", 0)])
def test_seeking_reaches_the_frame_that_counting_does(tmp_path, kind, hidden):
    [media] = inspected(write_kind(tmp_path / "a", kind, 32, 32, frames=800), LF).rows[0].sample.media
    indices = [0, 290, 290, 599, 17]

    shades = [frame.getpixel((9, 9))[0] for frame in decode_frames(media, indices)]

    assert shades == pytest.approx([shade(hidden + index) for index in indices], abs=3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_is_found_in_every_container(folder, kind):
    whole = (folder / f"{kind}.mp4").read_bytes()
    cuts = Random(0).sample(range(400, len(whole) - 100), 200)  # an index may follow the last frame

    missed = [cut for cut in cuts if not is_cut_short(whole[:cut])]

    assert not is_cut_short(whole)
    assert len(missed) <= (4 if kind in STATE_NO_LENGTH else 0)  # those exactly between two parts


@pytest.mark.parametrize("kind", ["plain", "matroska", "avi", "gif"])
def test_data_after_the_end_is_no_cut(folder, kind):
    assert not is_cut_short((folder / f"{kind}.mp4").read_bytes() + b"a phone's own notes")


@pytest.mark.parametrize("recipe", [LF, SWIFT, "nvila"])
@pytest.mark.parametrize("kind", ["plain", "index-first", "matroska"])
def test_the_default_audit_names_a_cut_once(folder, tmp_path, recipe, kind):
    whole = (folder / f"{kind}.mp4").read_bytes()
    (tmp_path / "a.mp4").write_bytes(whole[: len(whole) * 4 // 5])

    found = [each for each in inspected(tmp_path / "a.mp4", recipe).findings if each.code == "media-corrupt"]

    assert len(found) == 1 and "is cut short" in found[0].message
    assert vlm_inspector.audit(rows_of(tmp_path / "a.mp4"), recipe).to_dict()["findings"]["media-corrupt"] == 1


def test_a_missing_decoder_leaves_only_its_own_recipes_unchecked(tmp_path, monkeypatch):
    path = write_kind(tmp_path / "a.mp4", "plain")
    monkeypatch.setattr(video, "find_spec", lambda module: module != "decord")

    [finding] = inspected(path, SWIFT).rows[0].findings[:1]

    assert finding.code == "not-checked" and "pip install decord2" in finding.message
    assert faults(inspected(path, LF)) == set()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("recipe", "library"), [(LF, "av"), (SWIFT, "decord"), ("nvila", "cv2")])
def test_a_recipe_loads_its_own_decoder_and_no_cuda_library(tmp_path, recipe, library):
    script = (
        f"import sys, vlm_inspector; vlm_inspector.inspect({rows_of(write_kind(tmp_path / 'a', 'plain'))}, {recipe!r});"
        "print(*{'av', 'decord', 'cv2'} & set(sys.modules), '/nvidia/' in open('/proc/self/maps').read())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [library, "False"]


@pytest.mark.parametrize(("recipe", "options"), [(SWIFT, {"fps": 4}), (LF, {"video_fps": 4})])
def test_a_list_of_frames_shows_the_rate_of_its_tokens(tmp_path, recipe, options):
    rows = [llava_row("<video>", "A.", video=[[str(write_image(tmp_path / "a.png"))] * 4])]

    result = vlm_inspector.inspect(rows, recipe, options)

    assert result.rows[0].sample.media[0].fps == 4
    assert "<0.6 seconds>" in result.recipe.vocabulary.decode(result.rows[0].encoding.tokens)
    assert ["4 a second" in each.message for each in result.findings if each.code == "frame-rate-assumed"] == [True]
