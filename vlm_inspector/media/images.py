"""What one image file holds, and whether Pillow would decode it."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace
from PIL import ExifTags, Image

from vlm_inspector.media.files import contents, first_bytes, open_image, pillow_settings
from vlm_inspector.media.isolation import isolated
from vlm_inspector.media.jpeg import jpeg_header
from vlm_inspector.media.memory import remembered
from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.soundness import is_proven_sound, jpeg_is_sound
from vlm_inspector.sample import Remark

_HEADER_BYTES = 8192


class ImageFacts(Struct, frozen=True, array_like=True):
    width: int = 0
    height: int = 0
    mode: str = "RGB"
    orientation: int = 1
    has_alpha: bool = False
    problem: Remark | None = None  # its message is a clause that follows the file's name
    loads_in_part: bool = False  # under LOAD_TRUNCATED_IMAGES


def image_facts(location: str | bytes, headers_only: bool) -> ImageFacts:
    question = f"{'header' if headers_only else 'image'} {Image.MAX_IMAGE_PIXELS}"
    return remembered(location, question, ImageFacts, _from_header if headers_only else _examined)


def _from_header(location: str | bytes) -> ImageFacts:
    if header := jpeg_header(location if isinstance(location, bytes) else first_bytes(location, _HEADER_BYTES)):
        return ImageFacts(*header)
    with open_image(location) as image:
        return _facts_of(image)


@isolated
def _examined(location: str | bytes) -> ImageFacts:
    content = contents(location)
    if isinstance(content, bytes) and (header := jpeg_header(content)) and jpeg_is_sound(content, header[2]):
        return ImageFacts(*header)
    try:
        image = open_image(content)
    except MediaError as error:
        if isinstance(content, str) or isinstance(error.__cause__, MemoryError):  # it may not be the file's fault
            raise
        return ImageFacts(problem=Remark(error.code, str(error)))
    with image, pillow_settings():
        if isinstance(content, bytes) and is_proven_sound(content, image):
            return _facts_of(image)
        try:
            image.load()
        except Exception as error:  # Pillow's decoders raise many kinds
            why = f"does not decode: {str(error) or type(error).__name__}"
            if isinstance(error, MemoryError) or isinstance(content, str):
                raise MediaError(why) from error
            problem = Remark(MediaError.code, why)
            return replace(_facts_of(image), problem=problem, loads_in_part=_loads_in_part(content))
        return _facts_of(image)  # a PNG's orientation may come after its pixels


def _loads_in_part(content: bytes) -> bool:
    with suppress(Exception), open_image(content) as image, pillow_settings(load_truncated=True):
        image.load()
        return True
    return False


def _facts_of(image: Image.Image) -> ImageFacts:
    has_alpha = image.mode != "RGB" and image.has_transparency_data
    return ImageFacts(*image.size, image.mode, _orientation(image), has_alpha)


def _orientation(image: Image.Image) -> int:
    """From EXIF, XMP or a PNG's text, as `exif_transpose` finds it."""
    if image.format == "TIFF":  # Pillow turns it upright by itself
        return 1
    try:
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # a PNG's own would decode it
    except Exception:  # most trainers never read the tag, so a broken one is no fault
        return 1
    return int(orientation) if orientation in range(1, 9) else 1
