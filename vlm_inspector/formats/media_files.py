"""The files that rows name, found without opening them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from vlm_inspector.media import Locator
from vlm_inspector.media.problems import MediaError
from vlm_inspector.sample import Sample


def media_files(samples: Iterable[Sample], locator: Locator) -> Iterator[str]:
    """A video may be a folder of frames."""
    for media in (media for sample in samples for media in sample.all_media):
        for source in media.source if isinstance(media.source, list) else [media.source]:
            with suppress(MediaError):
                if isinstance(source, str) and isinstance(found := locator.find(source, media.kind).location, str):
                    yield os.path.abspath(found)
