"""LLaMA-Factory's Qwen templates: a row as rounds of a source and a target."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from msgspec.structs import replace

from vlm_inspector.encoding import ADDED_TURN, Intent, Kind, outside, overlap
from vlm_inspector.families.qwen_tools import RESULT, RESULT_END
from vlm_inspector.families.qwen_vl import EMPTY_THOUGHT
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.draft import Draft, Part, stop, template
from vlm_inspector.recipes.kit.tools import refuse_markers
from vlm_inspector.recipes.llamafactory import tools
from vlm_inspector.recipes.llamafactory.options import LlamaFactoryOptions
from vlm_inspector.sample import ASSISTANT, CALL_ROLES, RESULT_ROLES, SYSTEM, USER, Remark, Sample, Task

ROUND_NUMBER = "{{idx}}"

_split_at_markers = re.compile("<(image|video)>").split


class RoundWriter:
    """Writes one row whose turns alternate from `first` on. `blocks` has what replaces each marker."""

    def __init__(
        self, draft: Draft, sample: Sample, blocks: Mapping[str, Iterator[Part]], options: LlamaFactoryOptions
    ) -> None:
        self.draft, self.turns, self.blocks, self.options = draft, sample.turns, blocks, options
        self.definitions = tools.definitions(sample, options.calls_as_blocks) if sample.tools else None
        self.remarks: list[Remark] = []
        self.is_preference = sample.task is not Task.SUPERVISED  # all but the last answer is then one prompt
        self.prompt_thinks: bool | None = None  # that prompt ends in an empty think block; a pair's chosen side decides
        self.around = Intent.TRAIN if options.train_on_prompt else Intent.IGNORE

    def rounds(self, first: int, default_system: str) -> list[tuple[int, int, int]]:
        """Where each round starts, where its target starts, and where it ends."""
        own = self.turns[0].text if first else ""
        if (text := own or default_system) or self.definitions is not None:
            turn = 0 if own else ADDED_TURN
            body = Part(text + (self.definitions or ""), turn, Kind.TEXT, self.around)
            self.draft.write([self._header(SYSTEM, turn), body, template(f"{chatml.END}\n", turn, self.around)])
        rounds = []
        start = 0
        for number, turn in enumerate(range(first, len(self.turns), 2)):
            self._question(turn, number)
            middle = self._answer(turn + 1)
            rounds.append((start, middle, len(self.draft.tokens)))
            start = len(self.draft.tokens)
        return rounds

    def _header(self, role: str, turn: int) -> Part:
        return template(f"{chatml.START}{role}\n", turn, self.around)

    def _marked(self, text: str, turn: int, intent: Intent) -> list[Part]:
        return [
            next(self.blocks[piece]) if number % 2 else Part(piece, turn, Kind.TEXT, intent)
            for number, piece in enumerate(_split_at_markers(text))
        ]

    def _question(self, turn: int, number: int) -> None:
        text = self.turns[turn].text
        is_result = self.turns[turn].role in RESULT_ROLES
        if ROUND_NUMBER in text and not is_result:
            text = text.replace(ROUND_NUMBER, str(number), 1)
            self.remarks.append(Remark("text-rewritten", f"{ROUND_NUMBER} in turn {turn + 1} becomes {number}.", turn))
        body = self._marked(text, turn, self.around)
        if is_result:
            body = [template(f"{RESULT}\n", turn, self.around), *body, template(f"\n{RESULT_END}", turn, self.around)]
        closing = template(f"{chatml.END}\n", turn, self.around)
        self.draft.write([self._header(USER, turn), *body, closing, self._header(ASSISTANT, turn + 1)])

    def _answer(self, turn: int) -> int:
        """Returns where the target starts."""
        options, start = self.options, len(self.draft.tokens)
        trained = not (options.mask_history or self.is_preference) or turn == len(self.turns) - 1
        intent = Intent.TRAIN if trained else Intent.IGNORE
        if is_call := self.turns[turn].role in CALL_ROLES:
            refuse_markers(self.turns[turn].text, turn)
        body = self._marked(self.turns[turn].text, turn, intent)
        if options.thinks and self.is_preference and not trained:
            body = body if options.preserve_thinking else _without_thoughts(body)
        elif options.thinks:
            forgotten = not trained and not options.preserve_thinking
            for _ in range((options.enable_thinking is False) + forgotten):
                body = _without_thoughts(body)
            adds = not forgotten and not any("<think>" in part.text or "</think>" in part.text for part in body)
            if self.is_preference and not options.enable_thinking:
                adds = self.prompt_thinks = adds if self.prompt_thinks is None else self.prompt_thinks
            if adds:
                unlearns = trained and options.enable_thinking and options.checkpoint_reasons
                self.draft.write([template(EMPTY_THOUGHT, turn, Intent.EITHER if unlearns else Intent.IGNORE)])
                if unlearns:
                    self.remarks.append(options.empty_reasoning(turn))
                start = start if options.enable_thinking else len(self.draft.tokens)
        if is_call:
            text = "".join([part.text for part in body])
            body = [Part(tools.calls(text, turn, options.calls_as_blocks, self.remarks), turn, Kind.TEXT, intent)]
        newline = "" if is_call and options.tool_format else "\n"  # setting a format replaces the template's ending
        self.draft.write([*body, stop(chatml.END, turn, trained), template(newline, turn, Intent.EITHER)])
        return start


def _without_thoughts(parts: Sequence[Part]) -> list[Part]:
    """Every think block goes, with any media in it, and then the leading newlines."""
    text = "".join(part.text for part in parts)
    left = outside([match.span() for match in tools.THOUGHT.finditer(text)], len(text))
    edges = pairwise(accumulate((len(part.text) for part in parts), initial=0))
    kept: list[Part] = []
    for part, edge in zip(parts, edges, strict=True):
        rest = "".join(text[start:end] for start, end in overlap([edge], left))
        if rest := rest if kept else rest.lstrip("\n"):
            kept.append(replace(part, text=rest))
    return kept
