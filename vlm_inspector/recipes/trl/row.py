"""From a rendered conversation to tokens: what a processor's call does, with placeholders kept as runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from msgspec.structs import replace

from vlm_inspector.encoding import NO_MEDIA, Encoding, Fate, Intent, Kind, Rejection, Stretch, Visual
from vlm_inspector.recipes.draft import Draft, Fill, Part, index_of
from vlm_inspector.recipes.trl.checkpoint import Checkpoint
from vlm_inspector.recipes.trl.dry_run import Size
from vlm_inspector.recipes.trl.images import Replacement
from vlm_inspector.recipes.trl.messages import count_mismatch
from vlm_inspector.recipes.trl.template import Rendered
from vlm_inspector.sample import Remark


class RowBuilder:
    def __init__(self, checkpoint: Checkpoint, media: list[int], sizes: tuple[Size, ...]) -> None:
        self._checkpoint = checkpoint
        self._media = media  # for each image, its index in Sample.media
        self._sizes = sizes
        self._blocks: list[Replacement] = []
        self._draft = Draft(checkpoint.vocabulary)
        self._parts: list[Part] = []
        self._image_ends: list[int] = []  # in the rendered text
        self._growth = [0]  # the characters that the images have added, before each of them and after the last
        self.completion_start = 0

    def encode(self, rendered: Rendered, split: int | None = None) -> Encoding:
        """With `split`, the characters from there on are a completion, which is tokenized apart."""
        self._check_markers(rendered.text, split)
        self._blocks = self._checkpoint.images.blocks(rendered.text[:split], self._sizes)
        self._expand(rendered.parts)
        prompt, completion = (self._parts, []) if split is None else _cut(self._parts, self._expanded(split))
        _, prompt_end = self._draft.write(prompt)
        if completion:
            self._draft.write(completion)
        visuals = [
            Visual(media, block.layout.grids, sum(block.layout.counts), block.layout.arithmetic)
            for media, block in zip(self._media, self._blocks, strict=True)
        ]
        encoding = self._draft.finish(self._fills(), visuals)
        self.completion_start = self._draft.position(prompt_end)
        if rendered.edited:
            turn = rendered.edited[0]
            why = f"The chat template rewrites or leaves out part of turn {turn + 1}, such as its reasoning."
            encoding.remarks.append(Remark("text-rewritten", why, turn))
        return encoding

    def touching(self, characters: Sequence[Stretch]) -> list[Stretch]:
        """After `encode`: the positions of the tokens that overlap these stretches of the rendered text."""
        text = "".join([part.text for part in self._parts])
        # The tokenizer's own offsets, which may leave out spaces.
        tokenized = self._checkpoint.tokenizer(text, add_special_tokens=False, verbose=False)
        offsets = tokenized.encodings[0].offsets
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        return self._draft.placed(
            (bisect_right(ends, self._expanded(start)), bisect_left(starts, self._expanded(stop)))
            for start, stop in characters
        )

    def _check_markers(self, text: str, split: int | None) -> None:
        token = self._checkpoint.template.image_token
        if split is not None and token in text[split:]:
            raise Rejection(Fate.STOPS, f"the completion holds {token}", "placeholder-mismatch")
        if (markers := text.count(token)) != len(self._sizes):
            raise count_mismatch("the chat template's text", markers, len(self._sizes))
        for foreign in self._checkpoint.foreign_tokens:
            if foreign in text:
                why = f"the text holds {foreign}, and TRL gives the processor only images"
                raise Rejection(Fate.STOPS, why, "placeholder-mismatch")

    def _expand(self, parts: Sequence[Part]) -> None:
        """Each image token becomes the next image's block, even one that the user typed."""
        token, at = self._checkpoint.template.image_token, 0
        for part in parts:
            if token not in part.text:
                self._parts.append(part if part.media is None else replace(part, media=self._media[part.media]))
                at += len(part.text)
                continue
            for number, between in enumerate(part.text.split(token)):
                if number:
                    image = len(self._image_ends)
                    text = self._blocks[image].text
                    self._parts.append(Part(text, part.turn, Kind.MEDIA, Intent.IGNORE, self._media[image]))
                    at += len(token)
                    self._image_ends.append(at)
                    self._growth.append(self._growth[-1] + len(text) - len(token))
                if between:
                    self._parts.append(replace(part, text=between))
                    at += len(between)

    def _expanded(self, character: int) -> int:
        return character + self._growth[bisect_right(self._image_ends, character)]

    def _fills(self) -> dict[int, list[Fill]]:
        placeholder = self._checkpoint.vocabulary.added[self._checkpoint.images.placeholder]
        tokens = self._draft.tokens
        fills = {index: [Fill(placeholder, 1, NO_MEDIA)] for index in index_of(tokens, placeholder)}
        runs = {media: iter(block.layout.runs) for media, block in zip(self._media, self._blocks, strict=True)}
        for span in self._draft.spans:
            if span.media is not None:
                for index in index_of(tokens, placeholder, span.start, span.stop):
                    run = next(runs[span.media])
                    fills[index] = [Fill(placeholder, count, span.media, patches) for count, patches in run]
        return fills


def _cut(parts: list[Part], character: int) -> tuple[list[Part], list[Part]]:
    for number, part in enumerate(parts):
        if character < len(part.text):
            head, tail = replace(part, text=part.text[:character]), replace(part, text=part.text[character:])
            return [*parts[:number], head], [tail, *parts[number + 1 :]]
        character -= len(part.text)
    return parts, []
