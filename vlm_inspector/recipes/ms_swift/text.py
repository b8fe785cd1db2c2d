"""ms-swift's chat template: a row as parts, each with a loss weight."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from vlm_inspector.encoding import ADDED_TURN, Fate, Intent, Kind, Rejection
from vlm_inspector.families.qwen_tools import RESULT, RESULT_END
from vlm_inspector.families.qwen_vl import EMPTY_THOUGHT, THINK
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.draft import Part, media_block, stop, template
from vlm_inspector.recipes.ms_swift import thoughts, tools
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.sample import (
    ANSWER_ROLES,
    ASSISTANT,
    CALL_ROLES,
    RESULT_ROLES,
    SYSTEM,
    TOOL_ROLES,
    USER,
    Remark,
    Sample,
)

STOP_WORDS = (chatml.END, chatml.END_OF_TEXT)

_ROLES = {SYSTEM, USER, ASSISTANT, *TOOL_ROLES}
_IMAGE_TAG = re.compile("<img>.+?</img>")
_split_at_markers = re.compile("<(image|video)>").split


def first_message(sample: Sample) -> int:
    roles = [turn.role for turn in sample.turns]
    first = int(roles[:1] == [SYSTEM])
    if unknown := set(roles) - _ROLES:
        raise Rejection(Fate.SKIPPED, f"it has the role {min(unknown)!r}", "unknown-role")
    if len(roles) == first:
        raise Rejection(Fate.SWAPPED if first else Fate.SKIPPED, "it has no question or answer", "role-order")
    if SYSTEM in roles[first:]:
        raise Rejection(Fate.SWAPPED, f"turn {roles.index(SYSTEM, first) + 1} is a later system turn", "role-order")
    if sample.tools or any(turn.calls or turn.role in TOOL_ROLES for turn in sample.turns):
        tools.refuse_unmodelled(sample, first)
        tools.refuse_misplaced_results(roles, first)
    return first


class ContextWriter:
    """`blocks` has the text that replaces each kind of marker."""

    def __init__(self, sample: Sample, first: int, options: MsSwiftOptions, blocks: Mapping[str, str]) -> None:
        self.sample, self.first, self.options, self.blocks = sample, first, options, blocks
        self.files = {"image": sample.indices_of("image"), "video": sample.indices_of("video")}
        self.waiting = {kind: iter(files) for kind, files in self.files.items()}
        self.texts = [turn.text.removeprefix(turn.added) for turn in sample.turns]
        self.all = options.weighing.startswith("all")
        self.around = Intent.TRAIN if self.all else Intent.IGNORE
        self.parts: list[tuple[float, Part]] = []
        self.remarks: list[Remark] = []

    def strings(self, default_system: str) -> Iterator[tuple[float, list[Part]]]:
        """Neighbours of equal weight are tokenized together."""
        self._prepare()
        if self.options.family.hybrid:
            self._lay_out()
        system = self.texts[0] if self.first else default_system
        if self.sample.tools:
            as_blocks = self.options.calls_as_blocks
            system = tools.in_system(system, tools.definitions(self.sample, as_blocks), as_blocks)
            self.remarks += tools.loader_remarks(self.sample)
        if system:
            turn = 0 if self.first else ADDED_TURN
            self._frame(f"{chatml.START}{SYSTEM}\n", turn)
            self._text(system, turn, self.all, self.around)
            self._frame(f"{chatml.END}\n", turn)
        turns = self.sample.turns
        sides = groupby(range(self.first, len(turns)), lambda turn: turns[turn].role in ANSWER_ROLES)
        messages = [list(run) for _, run in sides]
        if turns[self.first].role == ASSISTANT:
            messages.insert(0, [])
        for at in range(0, len(messages), 2):
            answers = messages[at + 1] if at + 1 < len(messages) else []
            self._question(messages[at], at // 2, answers[0] if answers else ADDED_TURN)
            if answers:
                self._answer(answers, last=at + 2 == len(messages))
            elif ending := thoughts.prompt_ending(self.options):
                if ending == EMPTY_THOUGHT and self.options.masks_empty_thoughts:
                    self.parts.append((False, template(ending, ADDED_TURN)))
                else:
                    self._frame(ending, ADDED_TURN)
        for weight, run in groupby(self.parts, lambda weighed: weighed[0]):
            yield weight, [part for _, part in run]

    def _prepare(self) -> None:
        texts, first = self.texts, self.first
        for turn in () if self.files["image"] else range(first, len(texts)):
            if "<img>" in texts[turn]:
                self._rewrite(turn, _IMAGE_TAG.sub("<image>", texts[turn]), "An <img> tag", "becomes the text <image>")
        if self.sample.turns[-1].role == USER:
            texts[-1] = texts[-1].removesuffix("<start-image>")
        for kind, files in self.files.items():
            marker = f"<{kind}>"
            if files and (missing := len(files) - sum(text.count(marker) for text in texts)) > 0:
                texts[first] = marker * missing + texts[first]
                message = (
                    f"The trainer puts {missing} missing {marker} marker(s) at the very start of turn {first + 1}."
                )
                self.remarks.append(Remark("text-rewritten", message, first, files[-missing]))

    def _lay_out(self) -> None:
        for number, turn in enumerate(self.sample.turns):
            self.texts[number] = self.texts[number].strip()
            if turn.role == ASSISTANT:
                self.texts[number], dropped = thoughts.laid_out(self.texts[number])
                if dropped:
                    message = f"The trainer drops the text before {THINK} in turn {number + 1}."
                    self.remarks.append(Remark("text-rewritten", message, number))

    def _rewrite(self, turn: int, text: str, what: str, how: str) -> None:
        if text != self.texts[turn]:
            self.texts[turn] = text
            self.remarks.append(Remark("text-rewritten", f"{what} in turn {turn + 1} {how}.", turn))

    def _frame(self, text: str, turn: int) -> None:
        self.parts.append((self.all, template(text, turn, self.around)))

    def _text(self, text: str, turn: int, weight: float, intent: Intent) -> None:
        for number, piece in enumerate(_split_at_markers(text)):
            if number % 2 == 0:
                if piece:
                    self.parts.append((weight, Part(piece, turn, Kind.TEXT, intent)))
            elif (media := next(self.waiting[piece], None)) is None:
                self.parts.append((weight, Part(f"<{piece}>", turn, Kind.TEXT, intent)))
            else:
                self.parts.append((False, media_block(self.blocks[piece], turn, media)))

    def _question(self, turns: list[int], number: int, answer: int) -> None:
        self._frame(f"{chatml.START}{USER}\n", turns[0] if turns else ADDED_TURN)
        for turn in turns:
            if self.sample.turns[turn].role in RESULT_ROLES:
                self._result(turn)
                continue
            if "{{ROUND" in self.texts[turn]:
                text = self.texts[turn].replace("{{ROUND0}}", str(number)).replace("{{ROUND1}}", str(number + 1))
                self._rewrite(turn, text, "{{ROUND0}} or {{ROUND1}}", "becomes the number of its round")
            self._text(self.texts[turn], turn, self.all, self.around)
        self._frame(f"{chatml.END}\n", turns[-1] if turns else ADDED_TURN)
        self._frame(f"{chatml.START}{ASSISTANT}\n", answer)

    def _result(self, turn: int) -> None:
        before = self.sample.turns[turn - 1].role
        if before == USER:
            self._frame(f"{chatml.END}\n", turn - 1)
            self._frame(f"{chatml.START}{USER}\n", turn)
        self._frame("\n" * (before in RESULT_ROLES) + f"{RESULT}\n", turn)
        self._text(self.texts[turn], turn, self.all, self.around)
        self._frame(f"\n{RESULT_END}", turn)

    def _answer_texts(self, turns: list[int]) -> tuple[list[int], list[str]]:
        """Each text and each call of neighbouring answers, beside the turn that it comes from."""
        owners: list[int] = []
        texts: list[str] = []
        as_blocks, follows_call = self.options.calls_as_blocks, False
        for number in turns:
            turn, text = self.sample.turns[number], self.texts[number]
            if turn.role == ASSISTANT and (turn.text or not turn.calls):
                owners.append(number)
                texts.append(text)
                follows_call = False
            for call in [turn.text] if turn.role in CALL_ROLES else map(tools.listed_call, turn.calls):
                gap = "\n" if follows_call else tools.gap_before_calls(texts[-1], as_blocks) if texts else ""
                owners.append(number)
                texts.append(gap + tools.call(call, number, as_blocks))
                follows_call = True
        return owners, texts

    def _answer(self, turns: list[int], last: bool) -> None:
        options, end = self.options, turns[-1]
        owners, texts = self._answer_texts(turns)
        opening = ""
        if options.forgets_thoughts and not last:
            texts[0] = thoughts.without_thought(texts[0])
        elif options.family.hybrid and options.add_non_thinking_prefix and (last or not options.last_round_only):
            opening = "" if texts[0].startswith(THINK) else EMPTY_THOUGHT
        typed = next((word for word in STOP_WORDS if last and texts[-1].endswith(word)), "")
        texts[-1] = texts[-1].removesuffix(typed)
        for turn, text in zip(owners, texts, strict=True):
            weight = self._weight(turn, last)
            self._answer_text(turn, text, opening, weight)
            opening = ""
        if typed:
            self.parts.append((weight, stop(typed, end, weight > 0)))
        else:  # a turn's own `loss` does not reach the closing that the template adds
            always = last or self.all
            self.parts.append((always, stop(chatml.END, end, always or weight > 0)))
            self.parts.append((always, template("\n", end, Intent.EITHER)))

    def _answer_text(self, turn: int, text: str, opening: str, weight: float) -> None:
        """`opening` is the empty think block that the template adds, if it does."""
        masks = self.options.masks_empty_thoughts and self.sample.turns[turn].loss_scale is None
        if opening:
            unlearns = weight > 0 and not masks
            self.parts.append(
                (0 if masks else weight, template(opening, turn, Intent.EITHER if unlearns else Intent.IGNORE))
            )
            if unlearns:
                self.remarks.append(self.options.empty_reasoning(turn))
        if masks and (size := thoughts.masked_length(opening + text) - len(opening)):
            self._text(text[:size], turn, False, Intent.IGNORE)
            text = text[size:]
        self._text(text, turn, weight, Intent.TRAIN if weight > 0 else Intent.IGNORE)

    def unplaced(self) -> list[int]:
        """After `strings`: the files whose markers went with a think block."""
        return [*self.waiting["image"], *self.waiting["video"]]

    def _weight(self, number: int, last: bool) -> float:
        turn = self.sample.turns[number]
        if not (last or not self.options.last_round_only if turn.loss is None else turn.loss):
            return 0
        if turn.loss_scale is None:
            return 1
        if turn.loss_scale > 0 and turn.loss_scale != 1:
            message = (
                f"Turn {number + 1} has the loss_scale {turn.loss_scale:g}, and is shown as trained like any other. "
                "The trainer applies the weight only with is_binary_loss_scale false."
            )
            self.remarks.append(Remark("content-left-out", message, number))
        return turn.loss_scale
