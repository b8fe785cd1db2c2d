"""What diff.js draws."""

from typing import TypedDict

from vlm_inspector.comparing.diff import CONTEXT, Hunk
from vlm_inspector.render.payload import Pieces, pieces
from vlm_inspector.vocab import Vocabulary


class DiffPayload(TypedDict):
    names: tuple[str, str]
    hunks: list[Hunk]
    pieces: list[Pieces]  # for each side
    context: int


def diff_payload(hunks: list[Hunk], names: tuple[str, str], vocabularies: tuple[Vocabulary, Vocabulary]) -> DiffPayload:
    sides = [item for hunk in hunks for item in hunk.left], [item for hunk in hunks for item in hunk.right]
    spelled = [
        pieces({token for item in items for token in (item.token, item.target) if token is not None}, vocabulary)
        for items, vocabulary in zip(sides, vocabularies, strict=True)
    ]
    return {"names": names, "hunks": hunks, "pieces": spelled, "context": CONTEXT}
