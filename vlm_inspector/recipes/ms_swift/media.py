"""The sizes and frames that ms-swift takes, through qwen-vl-utils."""

from collections.abc import Sequence

from vlm_inspector.encoding import Fate, Rejection, Visual
from vlm_inspector.families.qwen_vl import Family
from vlm_inspector.geometry.frames import evenly_spaced_in_float32
from vlm_inspector.geometry.qwen_trainers import scaled_under, shrinks_below_a_cell
from vlm_inspector.geometry.smart_resize import MAX_RATIO, is_too_thin, smart_resize
from vlm_inspector.recipes.kit.family import is_frame_list
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.recipes.padding import round_up
from vlm_inspector.sample import Media, Remark

VIDEO_TOKENS = 128_000  # nine tenths of this are shared out among a video's frames
COSTLY_TOKENS = 4096
_UNCAPPED = MsSwiftOptions().image_max_token_num


def image_size(image: Media, options: MsSwiftOptions, cell: int) -> tuple[int, int]:
    return _fit_image(image, _capped_size(image, options), options, cell)


def unplaced_size(image: Media, options: MsSwiftOptions, cell: int) -> tuple[int, int]:
    """An image is fitted to the cells only where its marker is replaced, and the processor takes no other size."""
    width, height = _capped_size(image, options)
    if width % cell or height % cell:
        raise marker_lost(image)
    return width, height


def marker_lost(media: Media) -> Rejection:
    why = f"the marker of {media.name} is dropped with a think block, or with the text before one"
    return Rejection(Fate.SWAPPED, why, "placeholder-mismatch")


def _capped_size(image: Media, options: MsSwiftOptions) -> tuple[int, int]:
    size = image.width, image.height
    return scaled_under(*size, options.max_pixels) if options.max_pixels else size


def sampled_frames(video: Media, options: MsSwiftOptions) -> list[int]:
    count = video.frame_count
    if is_frame_list(video):
        return [*range(count), *[count - 1] * (count % 2)]
    wanted = max(count / video.fps * options.fps, round_up(options.fps_min_frames, 2))
    if pairs := int(min(wanted, options.fps_max_frames, count) / 2):
        return evenly_spaced_in_float32(count, 2 * pairs)
    raise Rejection(Fate.SWAPPED, f"the video {video.name} gives one frame, and two are needed", "video-too-short")


def frame_size(video: Media, frames: int, options: MsSwiftOptions, cell: int) -> tuple[int, int]:
    size = video.width, video.height
    if is_frame_list(video):  # each is first fitted as an image, with the cell mistaken for the patch
        size = _fit_image(video, size, options, 2 * cell)
    area = cell * cell
    least = options.video_min_token_num * area
    most = min(options.video_max_token_num * area, VIDEO_TOKENS * area * 0.9 / frames * 2)
    return _fit(video, size, cell, least, max(most, int(least * 1.05)))


def seconds(video: Media, frames: Sequence[int], options: MsSwiftOptions) -> list[float]:
    if is_frame_list(video):
        return [frame / options.fps for frame in range(len(frames))]
    return [frame / video.fps for frame in frames]


def sampling_rate(video: Media, frames: int, options: MsSwiftOptions) -> float:
    return options.fps if is_frame_list(video) else frames / video.frame_count * video.fps


def surprises(media: Media, visual: Visual, options: MsSwiftOptions, family: Family) -> list[Remark]:
    """Where a picture comes out otherwise than the options suggest."""
    width, height = visual.grids[0].size
    cap, found = options.max_pixels, []
    if visual.kind == "image":
        if cap and width * height > cap:
            found.append(("resize-differs", f"is rounded to {width} × {height}, which is over max_pixels {cap:,}"))
        elif not cap and visual.features > COSTLY_TOKENS and options.image_max_token_num == _UNCAPPED:
            found.append(("costly-image", f"costs {visual.features:,} tokens, since no limit is set"))
    else:
        if cap and width * height > cap:
            found.append(("option-ignored", f"has frames of {width} × {height}: max_pixels is for images only"))
        if media.width * media.height < options.video_min_token_num * family.cell**2 <= width * height:
            found.append(("resize-differs", f"is enlarged to {width} × {height} to reach VIDEO_MIN_TOKEN_NUM"))
        if family.writes_times:
            found.append(("template-differs", "gets one more vision_start and vision_end around all its frames"))
    return [Remark(code, f"{media.name} {clause}.", media=visual.media) for code, clause in found]


def _fit_image(media: Media, size: tuple[int, int], options: MsSwiftOptions, cell: int) -> tuple[int, int]:
    least, most = options.image_min_token_num, options.image_max_token_num
    if most < least:
        raise Rejection(Fate.SWAPPED, f"IMAGE_MAX_TOKEN_NUM is {most}, under IMAGE_MIN_TOKEN_NUM, which is {least}")
    return _fit(media, size, cell, least * cell * cell, most * cell * cell)


def _fit(media: Media, size: tuple[int, int], cell: int, least: float, most: float) -> tuple[int, int]:
    if min(size) and is_too_thin(*size):
        fault = f"more than {MAX_RATIO} times as long as wide"
    elif not min(size) or shrinks_below_a_cell(*size, cell, most):
        fault = "and its short side shrinks to 0 px"
    else:
        return smart_resize(*size, cell, least, most, at_least_one_cell=True)
    raise Rejection(
        Fate.SWAPPED,
        f"the {media.kind} {media.name} is {media.width} × {media.height}, {fault}",
        "extreme-aspect-ratio",
    )
