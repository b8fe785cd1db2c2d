"""What the trainers that hold a family share."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import Meta

from vlm_inspector.encoding import Fate, Patches, Rejection, Visual
from vlm_inspector.errors import InspectorError
from vlm_inspector.families import FAMILIES
from vlm_inspector.families.qwen_vl import FIRST_ADDED_ID, PADS, Family
from vlm_inspector.recipes.draft import Fill
from vlm_inspector.recipes.options import Options, option
from vlm_inspector.sample import Media, Remark
from vlm_inspector.vocab import Vocabulary, load_vocabulary, numbered, qwen_vocabulary

TITLES = ", ".join(family.title for family in FAMILIES.values())
Rate = Annotated[float, Meta(ge=0.001, le=1000)]
if TYPE_CHECKING:
    FamilyName: TypeAlias = str
    TemplateName: TypeAlias = str
else:
    FamilyName = Literal[*FAMILIES]
    TemplateName = Literal[*(name for family in FAMILIES.values() for name in family.templates)]


class FamilyOptions(Options, frozen=True, kw_only=True):
    model: Annotated[FamilyName, option("The model family", None)] = "qwen3-vl"
    model_name: Annotated[str | None, option("The checkpoint's name, for reports and advice", None)] = None

    @property
    def family(self) -> Family:
        return FAMILIES[self.model]

    @property
    def model_title(self) -> str:
        name, family = self.model_name, self.family
        if not name:
            return family.title
        return name if re.search(family.name_pattern, name.lower()) else f"{name} ({family.title})"

    def vocabulary(self, tokenizer_class: str | None = None) -> Vocabulary:
        """The tokenizer that is named, or else the family's own."""
        family = self.family
        if not (name := self.tokenizer or family.hub_tokenizer):
            return qwen_vocabulary(numbered(FIRST_ADDED_ID, family.added_tokens))
        try:
            return load_vocabulary(name, tokenizer_class=tokenizer_class)
        except InspectorError as error:
            if not family.hub_tokenizer:
                raise
            raise InspectorError(
                f"{family.title}'s tokenizer is not built in. Set the option tokenizer to a folder that holds the "
                f"checkpoint's tokenizer.json and tokenizer_config.json (--set tokenizer=FOLDER). {error}"
            ) from error

    def empty_reasoning(self, turn: int) -> Remark:
        message = (
            f"Turn {turn + 1} has no reasoning, so the trainer adds an empty think block and trains on it. "
            f"{self.model_name or self.family.title} can reason, and learns to leave its reasoning empty."
        )
        return Remark("empty-reasoning", message, turn)


def fill(visual: Visual, ids: Mapping[str, int], cell: int, pair: int | None = None) -> Fill:
    """The placeholders of a whole image or video, or of one pair of frames."""
    columns, rows = visual.grids[0].view_width // cell, visual.grids[0].view_height // cell
    if visual.kind == "image":
        return Fill(ids[PADS["image"]], visual.features, visual.media, Patches(0, columns, rows))
    count = visual.features if pair is None else columns * rows
    return Fill(ids[PADS["video"]], count, visual.media, Patches(0, columns, rows, frames=2), 2 * (pair or 0))


def is_frame_list(video: Media) -> bool:
    return isinstance(video.source, list)


def no_folder(video: Media, fate: Fate) -> Media:
    if isinstance(video.location, list) and isinstance(video.source, str):
        why = f"the video {video.name} is a folder, and the trainer takes frames only as a list of files"
        raise Rejection(fate, why, "needs-conversion")
    return video
