"""Videos. Decoders disagree on ordinary files, so none is opened until a recipe says which its trainer uses."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol, cast

from msgspec.structs import asdict, replace
from PIL import Image

from vlm_inspector.media.cut_short import is_cut_short
from vlm_inspector.media.files import first_bytes, is_video
from vlm_inspector.media.isolation import isolated
from vlm_inspector.media.memory import build_of, remembered
from vlm_inspector.media.problems import MediaError, MediaNotChecked, explain_unreadable
from vlm_inspector.media.stand_ins import GreyVideo
from vlm_inspector.media.video_facts import VideoFacts, refuse_past_limits
from vlm_inspector.sample import Media, Remark, Sample, VideoDecoder

_HEAD_BYTES = 4096
_LIBRARIES = {"av": ("av", "av"), "decord": ("decord", "decord2"), "opencv": ("cv2", "opencv-python-headless")}


class DecoderModule(Protocol):
    """A module `video_NAME` here. It may raise whatever its library does."""

    def probe(self, location: str | bytes) -> VideoFacts: ...

    def frames(
        self, location: str | bytes, indices: Sequence[int], size: tuple[int, int] | None, in_full: bool
    ) -> Iterator[Image.Image]:
        """With `size` they may come out that small. `in_full` also decodes the frames that a trainer passes through."""


def check_container(media: Media, location: str | bytes, headers_only: bool = False) -> list[Remark]:
    """What needs no decoder. A trainer may well take a file that is cut short, so that is a remark."""
    try:
        is_cut = remembered(location, f"container {headers_only}", bool, partial(_is_cut, headers_only))
    except OSError as error:
        raise MediaError(f"cannot be read: {error.strerror}") from error
    message = f"{media.name} is cut short: the file ends before its video does"
    return [Remark(MediaError.code, message)] if is_cut else []


def _is_cut(headers_only: bool, location: str | bytes) -> bool:
    _refuse_all_but_containers(location)
    return not headers_only and is_cut_short(location)


def with_videos_measured(sample: Sample, decoder: VideoDecoder, frame_list_fps: float | None = None) -> Sample:
    """The sample as this decoder sees it. The one that is given stays as it is, for other recipes."""
    for index, media in enumerate(sample.media):
        if media.kind != "video" or media.decoder == decoder or media.location is None:
            continue
        remarks = sample.remarks
        if isinstance(media.location, list):
            if not (media.converted or media.problem or media.decoder):
                media = replace(media, fps=frame_list_fps or media.fps)
                assumed = f"{media.name} is made of frames and has no frame rate; {media.fps:g} a second is assumed"
                remarks = [*remarks, Remark("frame-rate-assumed", assumed, media=index)]
        elif not media.problem:
            media = measured_video(media, decoder)
            cuts = [each for each in remarks if each.media == index and each.code == MediaError.code]
            if cuts and media.problem and media.problem.code == MediaError.code:  # the cut is the cause
                media.problem, remarks = replace(cuts[0], media=None), [each for each in remarks if each not in cuts]
        files = [*sample.media[:index], replace(media, decoder=decoder), *sample.media[index + 1 :]]
        sample = replace(sample, media=files, remarks=remarks)
    return sample


def measured_video(media: Media, decoder: VideoDecoder) -> Media:
    if media.problem or not isinstance(media.location, str | bytes):
        return media
    if isinstance(media.location, GreyVideo):
        known = media.location.stand_in
        if decoder in known.video:
            return replace(media, decoder=decoder, **asdict(known.video[decoder]))
        unknown = Remark(MediaNotChecked.code, f"{media.name} was not measured with {decoder}")
        return replace(media, problem=known.refusals.get(decoder, unknown))
    try:
        question = f"video {decoder} {build_of(_LIBRARIES[decoder][0])}"
        facts = remembered(media.location, question, VideoFacts, partial(_probe, decoder))
    except MediaError as error:
        return replace(media, problem=Remark(error.code, f"{media.name} {error}"))
    return replace(media, decoder=decoder, **asdict(facts))


@isolated
def _probe(decoder: VideoDecoder, location: str | bytes) -> VideoFacts:
    try:
        facts = decoder_for(decoder, location).probe(location)
    except MediaError:
        raise
    except Exception as error:  # the libraries raise many kinds
        raise MediaError("cannot be opened as a video: it is cut off, damaged, or has no picture") from error
    if not facts.frame_count:
        raise MediaError("has no frames")
    if not facts.fps > 0:
        raise MediaError("has no frame rate")
    refuse_past_limits(facts.frame_count, facts.fps)
    return facts


def decoder_for(name: VideoDecoder, location: str | bytes) -> DecoderModule:
    _refuse_all_but_containers(location)
    module, package = _LIBRARIES[name]
    if not find_spec(module):
        raise MediaNotChecked(f"was not checked: this trainer reads video with {module}. Run: pip install {package}")
    return cast(DecoderModule, import_module(f"{__name__}_{name}"))


def _refuse_all_but_containers(location: str | bytes) -> None:
    """FFmpeg looks for an XML playlist's tags anywhere before the first zero byte, whatever the file starts with."""
    head = first_bytes(location, _HEAD_BYTES)
    text = head.partition(b"\0")[0].lower()
    if not is_video(head) or len(text) == _HEAD_BYTES or b"<mpd" in text or b"playlist" in text:
        raise MediaError(explain_unreadable(head, "is not a video (MP4, MOV, WebM, MKV, AVI...)"))
