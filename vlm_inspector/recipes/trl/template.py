"""Renders any chat template, and finds which turn each character came from.

How a turn opens and closes is learned from a few short conversations.
"""

import re
from typing import Any

from msgspec import Struct

from vlm_inspector.encoding import ADDED_TURN, Fate, Intent, Rejection, Stretch
from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.draft import Part, content, media_block, stop, template
from vlm_inspector.recipes.trl.marks import Marked, Marks, edited_turns, shared, with_images
from vlm_inspector.recipes.trl.messages import Message, image_turns, message
from vlm_inspector.sample import ASSISTANT, SYSTEM, USER

_S, _Q, _A, _NEXT = "SSSS", "QQQQ", "AAAA", "NNNN"


class Rendered(Struct):
    text: str
    parts: list[Part]  # they spell the text; an image's token is a part of its own
    marked: list[Stretch]  # the characters that the template's own {% generation %} tags hold
    answers: list[Stretch]  # each answer's characters, from after its header to the end of its closing
    edited: list[int]  # the turns of which some text, other than white space, is changed or left out


class ChatTemplate:
    def __init__(self, name: str, processor: Any, source: str | dict[str, str] | None) -> None:
        self.source: str = (source.get("default") if isinstance(source, dict) else source) or ""
        if not self.source:
            raise InspectorError(f"The processor of {name} has no chat template, so TRL cannot give it conversations.")
        self._variables = dict(processor.tokenizer.special_tokens_map)
        added = sorted(processor.tokenizer.added_tokens_encoder, key=len, reverse=True)
        self._added = re.compile("|".join(re.escape(token) for token in added if token.strip()) or "(?!)")
        try:
            self._learn_turns(processor.tokenizer.eos_token)
            self._learn_spaces()
            self._learn_images(name, processor)
        except Rejection as rejection:
            raise InspectorError(f"{name} cannot render a plain conversation: {rejection.why}.") from None

    def _learn_turns(self, eos: str | None) -> None:
        question, answer = message(USER, _Q), message(ASSISTANT, _A)
        asked, answered = self.text([question]), self.text([question, answer])
        after_question, after_answer = asked.partition(_Q)[2], answered.partition(_A)[2]
        to_answer = _between(answered, _Q, _A)
        to_question = _between(self.text([question, answer, message(USER, _NEXT)]), _A, _NEXT)
        self._closings = {USER: shared(after_question, to_answer), ASSISTANT: shared(after_answer, to_question)}
        self._user_header = to_question.removeprefix(self._closings[ASSISTANT]).rstrip()
        prompted = self.text([question], add_generation_prompt=True).partition(_Q)[2]
        self._answer_header = shared(prompted, to_answer).removeprefix(self._closings[USER])
        ends = self._added.findall(after_answer)
        self.stop_token: str | None = eos if eos in ends else next(iter(ends), None)
        self.control_tokens: tuple[str, ...] = tuple(self._added.findall(answered))

    def _learn_spaces(self) -> None:
        """Which white space the template trims, and how a system turn closes."""
        padded = [message(role, f" {text} ") for role, text in ((SYSTEM, _S), (USER, _Q), (ASSISTANT, _A))]
        try:
            kept = self.text(padded)
        except Rejection:  # it takes no system turn
            kept = self.text(padded[1:])
        self._trimmed_roles = {each["role"] for each in padded if each["content"][0]["text"] not in kept}
        self._trims_each_block = f"{_Q} " not in self.text([message(USER, f"{_Q} ", None, _NEXT)])
        self._closings[SYSTEM] = _between(kept, _S, _Q).lstrip(" ").rstrip().removesuffix(self._user_header)

    def _learn_images(self, name: str, processor: Any) -> None:
        shown = self.text([message(USER, None, _Q)])
        names = ("image_token", "boi_token", "fake_image_token")
        tokens = [str(token) for attribute in names if (token := getattr(processor, attribute, None))]
        self.image_token = next((token for token in tokens if token in shown), "")
        if not self.image_token:
            raise InspectorError(f"The chat template of {name} does not write its processor's image token.")
        before, _, after = shown.partition(self.image_token)
        wrappers = [token for token in self._added.findall(shown) if token not in self.control_tokens]
        self._image_opening = next((token for token in wrappers if before.endswith(token)), "")
        self._image_closing = next((token for token in wrappers if after.startswith(token)), "")
        self.control_tokens += tuple(wrappers)

    def text(self, messages: list[Message], **settings: bool) -> str:
        return self._render(messages, **settings)[0]

    def _render(self, messages: list[Message], **settings: bool) -> tuple[str, list[Stretch]]:
        from transformers.utils.chat_template_utils import render_jinja_template

        render: Any = render_jinja_template
        try:
            texts, marked = render([messages], chat_template=self.source, **settings, **self._variables)
        except Exception as error:  # a template raises what it likes
            reason = str(error).partition("\n")[0][:200]
            cause = "role-order" if "alternate" in reason else None
            raise Rejection(Fate.STOPS, f"the chat template refuses the row ({reason})", cause) from None
        return texts[0], marked[0] if marked else []

    def render(self, messages: list[Message], *, prompt: bool = False, tagged: bool = False) -> Rendered:
        """With `prompt`, the generation prompt is added. `tagged` is for a template with {% generation %} tags."""
        text, marked = self._render(messages, add_generation_prompt=prompt, return_assistant_tokens_mask=tagged)
        marks = Marks(messages, self._trimmed)
        texts = list(marks.locate(self.text(marks.messages, add_generation_prompt=prompt), text))
        pieces = with_images(text, self.image_token, texts, image_turns(messages))
        rendered = Rendered(text, [], marked, [], edited_turns(messages, text, texts))
        previous = Marked(0, 0, ADDED_TURN)
        for piece in [*pieces, Marked(len(text), len(text), ADDED_TURN)]:
            self._add_gap(rendered, messages, previous, piece)
            shown = text[piece.start : piece.stop]
            if piece.image is not None:
                rendered.parts.append(media_block(shown, piece.turn, piece.image))
            elif shown:
                rendered.parts.append(content(shown, piece.turn, messages[piece.turn]["role"] == ASSISTANT))
            previous = piece
        return rendered

    def _trimmed(self, turn: Message, at: int) -> str:
        text: str = turn["content"][at]["text"]
        if turn["role"] not in self._trimmed_roles:
            return text
        text = text.lstrip() if self._trims_each_block or at == 0 else text
        return text.rstrip() if self._trims_each_block or at == len(turn["content"]) - 1 else text

    def _add_gap(self, rendered: Rendered, messages: list[Message], previous: Marked, piece: Marked) -> None:
        """The template's own text between two pieces."""
        gap, parts = rendered.text[previous.stop : piece.start], rendered.parts
        if previous.image is not None and self._image_closing and gap.startswith(self._image_closing):
            parts.append(media_block(self._image_closing, previous.turn, previous.image))
            gap = gap.removeprefix(self._image_closing)
        opening = self._image_opening if piece.image is not None and gap.endswith(self._image_opening) else ""
        gap = gap.removesuffix(opening)
        role = "" if piece.turn == ADDED_TURN else messages[piece.turn]["role"]

        if previous.turn != piece.turn:
            if previous.turn == ADDED_TURN:
                closing = [template(gap[: self._header_start(gap, role)], ADDED_TURN)]
            else:
                closing = self._closing(gap, previous.turn, messages[previous.turn]["role"])
            parts += closing
            gap = gap[sum(len(part.text) for part in closing) :]
            if previous.turn != ADDED_TURN and messages[previous.turn]["role"] == ASSISTANT:
                rendered.answers[-1] = rendered.answers[-1][0], piece.start - len(opening) - len(gap)
            if role == ASSISTANT:
                header = gap[: _end_of(self._answer_header, gap)]
                parts.append(template(header, piece.turn))
                gap = gap.removeprefix(header)
                rendered.answers.append((piece.start - len(opening) - len(gap), piece.stop))
        parts.append(template(gap, piece.turn, Intent.EITHER if role == ASSISTANT else Intent.IGNORE))
        if opening:
            parts.append(media_block(opening, piece.turn, piece.image))

    def _header_start(self, preamble: str, role: str) -> int:
        header = {USER: self._user_header, ASSISTANT: self._answer_header}.get(role)
        return max(0, preamble.rfind(header)) if header else 0

    def _closing(self, gap: str, turn: int, role: str) -> list[Part]:
        """The start of `gap` that ends a turn."""
        if role != ASSISTANT:
            return [template(gap[: _end_of(self._closings[SYSTEM if role == SYSTEM else USER], gap)], turn)]
        if not self.stop_token or self.stop_token not in gap:
            return [template(gap[: _end_of(self._closings[ASSISTANT], gap)], turn, Intent.EITHER)]
        before, token, rest = gap.partition(self.stop_token)
        after = shared(self._closings[ASSISTANT].partition(token)[2], rest)
        return [template(before, turn, Intent.EITHER), stop(token, turn), template(after, turn, Intent.EITHER)]


def _between(text: str, first: str, second: str) -> str:
    return text.partition(first)[2].partition(second)[0]


def _end_of(expected: str, text: str) -> int:
    """Where `expected` ends in the text, or as much of it as the text starts with."""
    at = text.find(expected)
    return at + len(expected) if at >= 0 else len(shared(expected, text))
