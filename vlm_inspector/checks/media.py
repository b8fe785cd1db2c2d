"""Images and videos"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import FILES, File
from vlm_inspector.checks.words import counted
from vlm_inspector.encoding import Visual

MOST_RATIO = 20
LEAST_SIDE = 28
MOST_PIXELS = 89_478_485  # where Pillow starts to warn
MOST_DOWNSCALE, MOST_UPSCALE = 8, 16  # by area
UNSEEN_SECONDS = 1.0
DEEP_MODES = frozenset({"I", "F", "I;16", "I;16B", "I;16L", "I;16N"})


@declared(ERROR)
def media_missing() -> None:
    """The row names a file that was not found.

    Fix: Add the file, correct the path, or set the media folder.

    Seen: `No such file or directory`, `Failed to load image`, `Failed to load video`, `data fetch error`
    """


@declared(ERROR, ("huge-image",))
def media_corrupt() -> None:
    """The image does not decode in full, or the video cannot be opened or is cut short. Damage inside a video is found
    only by a deep check, and a file with a good header passes --headers-only.

    Fix: Replace the file, or drop the row.

    Seen: `image file is truncated`, `cannot identify image file`, `moov atom not found`, `DECORD_EOF_RETRY_MAX`,
    `Failed to read frame`, `broken data stream`, `broken PNG file`, `Truncated File Read`,
    `Invalid data found when processing input`, `cannot find video stream`, `Could not open video`, `Invalid NAL unit`,
    `mmco: unref short failure`, `Image is incomplete or truncated`, `Unsupported image file`
    """


@FILES.check(WARNING, ("exif-rotated",))
def media_size_mismatch(file: File) -> Hit | None:
    """The row declares another width and height than the file has, so the trainer's length estimates are wrong.

    Fix: Rewrite the declared sizes.

    Seen: `Image size mismatch`
    """
    media = file.media
    if not media.declared_size or media.declared_size == (media.width, media.height):
        return None
    width, height = media.declared_size
    swapped = ": width and height are swapped" * ((height, width) == (media.width, media.height))
    fix = f"Declare width {media.width} and height {media.height}."
    return _hit(file, f"but the row declares {width} × {height}{swapped}", fix)


@FILES.check(WARNING)
def exif_rotated(file: File) -> Hit | None:
    """The image has an orientation from 2 to 8, in its EXIF or XMP data, or the video has a rotation tag. Viewers turn
    it upright, but many trainers do not.

    Fix: Rotate the pixels and clear the tag.
    """
    media = file.media
    if media.orientation == 1:
        return None
    if media.kind == "video" and not isinstance(media.location, list):
        clause = "with a rotation tag. This trainer's decoder does not apply the tag, so the model sees it turned"
        fix = "Encode the video again, which turns its frames: ffmpeg -i IN OUT."
        return _hit(file, clause, fix) if file.visual else None
    upright = f" (upright, {media.height} × {media.width})" * (media.orientation > 4)
    effect = (
        "This trainer applies the tag, though other loaders may not"
        if file.recipe.applies_exif
        else "This trainer does not apply the tag, so the model sees it turned or mirrored"
    )
    return _hit(file, f"with EXIF orientation {media.orientation}{upright}. {effect}")


@FILES.check(WARNING)
def extreme_aspect_ratio(file: File) -> Hit | None:
    """The long side is over 20 times the short one. Resizing leaves little to see, and Qwen rejects a ratio over 200.

    Fix: Pad or split the picture, or drop the row.

    Seen: `absolute aspect ratio must be smaller than`
    """
    width, height = file.media.width, file.media.height
    if width <= MOST_RATIO * height and height <= MOST_RATIO * width:
        return None
    return _hit(file, f"{max(width, height) / min(width, height):,.1f} times as long as wide")


@FILES.check(WARNING)
def tiny_image(file: File) -> Hit | None:
    """A side is under 28 pixels. Some processors raise, and some take the side for the colour channels.

    Fix: Enlarge the picture, or drop the row.

    Seen: `must be larger than factor`, `channel dimension is ambiguous`, `mean must have 1 elements`
    """
    if file.media.width >= LEAST_SIDE <= file.media.height:
        return None
    return _hit(file, f"with a side under {LEAST_SIDE} pixels")


@FILES.check(WARNING)
def huge_image(file: File) -> Hit | None:
    """The image has over 89,478,485 pixels. Pillow warns, and refuses twice that.

    Fix: Shrink it.

    Seen: `could be decompression bomb`
    """
    pixels = file.media.width * file.media.height
    if pixels <= MOST_PIXELS:
        return None
    return _hit(file, f"{pixels:,} pixels. Pillow warns above {MOST_PIXELS:,} and refuses twice that")


@declared(WARNING)
def pixels_lost() -> None:
    """The trainer drops transparency that is in use, or clips values over 255, so the image turns black or white. Only
    a deep check finds it.

    Fix: Flatten the image on white, and save it with 8 bits a channel.
    """


@FILES.check(NOTE)
def pixels_maybe_lost(file: File) -> Hit | None:
    """The header shows transparency that the trainer drops, or more than 8 bits a channel. Whether that loses anything
    depends on pixels that were not read.

    Fix: Run a deep check (--deep), which decodes the image.
    """
    if file.media.has_alpha and file.recipe.drops_alpha:
        return _hit(file, "with an alpha channel, which this trainer drops")
    if file.media.mode in DEEP_MODES:
        return _hit(file, f"in mode {file.media.mode}, whose values over 255 are clipped")
    return None


@FILES.check(NOTE, ("huge-image", "extreme-aspect-ratio"))
def heavy_downscale(file: File) -> Hit | None:
    """The sharpest views of a still image hold under an eighth of its pixels. Small print becomes unreadable.

    Fix: Raise the tiles or pixels, or crop the image.
    """
    pixels = file.media.width * file.media.height
    if not (shown := _sharpest(file.visual)) or shown * MOST_DOWNSCALE >= pixels:
        return None
    return _hit(file, f"and its sharpest views hold {shown / pixels:.1%} of those pixels")


@FILES.check(NOTE, ("tiny-image",))
def heavy_upscale(file: File) -> Hit | None:
    """A small image is enlarged over 16 times in area and cut into several views, which cost tokens and add no detail.

    Fix: Lower the tiles or pixels for datasets of small images.
    """
    visual, pixels = file.visual, file.media.width * file.media.height
    if not visual or (shown := _sharpest(visual)) <= pixels * MOST_UPSCALE or visual.views == 1:
        return None
    return _hit(
        file, f"enlarged {shown / pixels:,.0f} times in area to {visual.views} views and {visual.features:,} tokens"
    )


@FILES.check(WARNING)
def video_too_short(file: File) -> Hit | None:
    """The video has fewer frames than the trainer's fixed or least count, so frames repeat or the trainer raises.

    Fix: Ask for fewer frames, or drop the row.

    Seen: `nframes should in interval`, `has no frames`
    """
    media = file.media
    if media.kind != "video" or media.converted or media.frame_count >= file.recipe.least_frames:
        return None
    message = (
        f"{media.name} has {counted(media.frame_count, 'frame')}, and the trainer wants {file.recipe.least_frames}."
    )
    return Hit(message, media=file.index)


@FILES.check(WARNING)
def video_undersampled(file: File) -> Hit | None:
    """The model sees a single frame of a video, or only frames from its first half.

    Fix: Raise the number of frames, or sample them over the whole video.
    """
    media, frames = file.media, file.visual.frames if file.visual and file.visual.grids else None
    if not frames or not media.fps:
        return None
    seconds, last = media.frame_count / media.fps, frames[-1] / media.fps
    if len(frames) == 1 and seconds > UNSEEN_SECONDS:
        seen = f"one frame, at {last:.1f} s"
    elif seconds - last > max(last, UNSEEN_SECONDS):
        seen = f"{len(frames)} frames, all from the first {last:.1f} s"
    else:
        return None
    return Hit(f"{media.name} lasts {seconds:,.1f} s, and the model sees {seen}.", media=file.index)


@declared(NOTE)
def costly_image() -> None:
    """An image costs thousands of tokens because no pixel limit is set.

    Fix: Set a limit on pixels or tokens.
    """


@declared(WARNING)
def video_timing() -> None:
    """The times that the model is told for a video's frames are not the frames' own, so it learns a wrong order or
    pace.

    Fix: Keep one video in a row, and sample it at a rate that the model's time positions can tell apart.
    Seen: `no video metadata was provided`
    """


def _sharpest(visual: Visual | None) -> float:
    """The pixels that show a still image in its largest grid."""
    most = 0.0
    if visual and visual.kind == "image":
        for grid in visual.grids:
            left, top, right, bottom = grid.content
            pixels = grid.columns * grid.view_width * grid.rows * grid.view_height * (right - left) * (bottom - top)
            if pixels > most:
                most = pixels
    return most


def _hit(file: File, clause: str, fix: str = "") -> Hit:
    return Hit(f"{file.media.name} is {file.media.width} × {file.media.height}, {clause}.", fix, media=file.index)
