"""How a trainer's own loader wants its rows written."""

from msgspec import Struct

from vlm_inspector.sample import SYSTEM, Remark, Sample

LLAVA = "llava"

# Spellings that mean the same to this program's readers.
_SYNONYMS = {
    "role": (("human", "user"), ("gpt", "assistant", "bot"), ("system", "developer")),
    "key": (
        ("conversations", "conversation", "messages"),
        ("image", "images", "image_path", "img_path", "file_name", "image_bytes"),
        ("video", "videos", "video_path"),
        ("system", "system_prompt"),
    ),
}
_SYSTEM_KEYS = ("key:system", "key:system_prompt")


class Dialect(Struct, frozen=True, cache_hash=True):
    described: str  # completes "Convert the rows to ..."
    layouts: tuple[str, ...]  # as in Sample.layout
    roles: tuple[str, ...]
    keys: tuple[str, ...]
    forms: tuple[str, ...] = ()  # the other Sample.spellings that it reads, such as "content:parts"

    def instead_of(self, what: str, name: str) -> list[str] | None:
        """For a role or key that the trainer would not read, those that it would. None if there is nothing to
        change.
        """
        read = self.roles if what == "role" else self.keys
        synonyms = next((group for group in _SYNONYMS.get(what, ()) if name.lower() in group), None)
        if synonyms is None or name in read:
            return None
        wanted = [each for each in read if each in synonyms]
        # A system turn or a video that the trainer has no place for is another fault; a system key is just not read.
        return wanted if wanted or (what == "key" and "system" in synonyms) else None

    def misses_system(self, sample: Sample) -> bool:
        """Whether the first turn came from a system key, which the trainer does not read although it reads the rest."""
        if sample.spellings.isdisjoint(_SYSTEM_KEYS) or "system" in self.keys or sample.layout not in self.layouts:
            return False
        return len(sample.turns) > 1 and sample.turns[0].role == SYSTEM


def unmodelled_keys(sample: Sample, *keys: str) -> list[Remark]:
    """For those of the keys that hold anything in this row."""
    message = "The trainer reads `{}`, and this recipe does not, so the tokens may differ."
    return [Remark("content-left-out", message.format(key)) for key in keys if "key:" + key in sample.spellings]


def llava_dialect(*media_keys: str, layouts: tuple[str, ...] = ()) -> Dialect:
    described = "LLaVA's layout: `conversations` of `from` and `value`"
    return Dialect(described, (LLAVA, *layouts), ("human", "gpt", "system"), ("conversations", *media_keys))
