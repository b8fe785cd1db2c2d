"""The trainer's own tokenizer, with the tokens that it has added."""

from collections.abc import Sequence
from itertools import accumulate

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.live.line import Line
from vlm_inspector.vocab import Vocabulary
from vlm_inspector.vocab.checkpoint import piece_of

PATIENCE = 10


class TrainersVocabulary(Vocabulary):
    def __init__(self, name: str, line: Line) -> None:
        self.name, self._line = name, line
        reply = line.ask({"do": "vocabulary"}, PATIENCE)
        if "fate" in reply:
            raise InspectorError(f"The tokenizer of {name} cannot be read: {reply['why']}.")
        self.added, self._is_byte_level = reply["added"], reply["is_byte_level"]
        self._tokens: dict[int, str | bytes] = reply["tokens"] | {
            token: text.encode() for text, token in self.added.items()
        }
        self.size = max(self._tokens) + 1

    def encode(self, text: str) -> list[int]:
        return list(self._line.ask({"do": "tokenize", "text": text}).get("input_ids", ()))

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        ids = self.encode("".join(parts))
        ends = accumulate(len(self.piece(token)) for token in ids)
        return ids, list(ends), list(accumulate(len(part.encode()) for part in parts))

    def piece(self, token: int) -> bytes:
        text = b"<image>" if token < 0 else self._tokens.get(token, b"")
        return text if isinstance(text, bytes) else piece_of(text, self._is_byte_level)
