"""What the viewer draws, as data for `msgspec.json.encode`. Placeholders stay runs, and pictures travel apart."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias, TypedDict

from msgspec import Struct

from vlm_inspector.checks.pairs import first_difference
from vlm_inspector.encoding import Encoding, Grid, Kind, Run, Shift, Stretch, Visual, overlap, total
from vlm_inspector.findings import Finding
from vlm_inspector.geometry.regions import Block, blocks
from vlm_inspector.media.previews import Look, fingerprint
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.readback.thoughts import thoughts_of
from vlm_inspector.recipes.base import Recipe, Traits
from vlm_inspector.render.batch_facts import findings_in_batch
from vlm_inspector.render.marks import MarksPayload, marks_payload
from vlm_inspector.render.pairs import Joined, rows_with_media
from vlm_inspector.sample import Media, Sample, Task
from vlm_inspector.vocab import Vocabulary

Pieces: TypeAlias = dict[int, str | list[int]]


class Overlay(Struct):
    """A number on some tokens, such as the loss. The keys are positions in the uncut row."""

    name: str
    values: dict[int, float]
    ceiling: float  # the value that gets the strongest colour
    alternatives: dict[int, list[tuple[int, float]]] = {}  # token ids with their probabilities


class RecipeNames(TypedDict):
    name: str
    model: str
    trainer: str


class MediaPayload(TypedDict):
    kind: str
    name: str
    width: int
    height: int
    frameCount: int
    fps: float
    problem: str | None
    used: bool
    grids: tuple[Grid, ...]
    frames: list[int] | None
    features: int | None  # None if they were not counted
    arithmetic: str
    written: int  # placeholders before any cut
    placeholders: int


class DrawnMedia(MediaPayload):
    key: str
    look: Look


class TokenTotals(TypedDict):
    length: int
    fullLength: int
    visualCount: int
    trainedCount: int
    room: int | None  # of a prompt for RL
    runs: list[Run]
    kept: Sequence[Stretch]
    scored: Sequence[Stretch]


class PairPayload(TypedDict):
    """The row's `encoding` is then the chosen side, followed by the rejected one from `fork` on."""

    chosen: TokenTotals
    rejected: TokenTotals
    fork: int
    firstDifference: int | None  # None if the sides are the same tokens
    turns: int  # of the chosen side; the rejected one's follow in `roles`


class EncodingPayload(TokenTotals):
    tokens: list[int]
    spans: list[tuple[int, int, Kind]]  # length, turn and kind
    trained: Sequence[Stretch]
    thoughts: Sequence[Stretch]
    retargets: dict[int, int]
    shift: Shift
    blocks: list[Block]
    pieces: Pieces
    special: list[int]


class RowPayload(TypedDict):
    recipe: RecipeNames
    limit: int | None
    unchecked: bool  # the rejection is then only this program's
    rejection: str | None
    roles: list[str]
    media: list[DrawnMedia]
    encoding: EncodingPayload | None
    findings: list[Finding]
    recipeFindings: list[Finding]
    overlay: Overlay | None
    marks: MarksPayload | None
    pair: PairPayload | None
    desirable: bool | None  # a KTO row's label


def row_payload(inspection: Inspection, number: int = 0, overlay: Overlay | None = None) -> RowPayload:
    """One row, for `Viewer.draw`."""
    recipe, row = inspection.recipe, inspection.rows[number]
    encoding, turns, findings, pair = row.encoding, row.sample.turns, findings_in_batch(inspection, number), None
    if encoding and encoding.rejected:
        joined = Joined(row.sample, encoding, encoding.rejected)
        pair = _pair(encoding, encoding.rejected, joined.fork, len(turns))
        encoding, turns, findings = joined.encoding, turns + row.sample.rejected, list(map(joined.finding, findings))
    return {
        "recipe": {"name": recipe.name, "model": recipe.model_title, "trainer": recipe.trainer},
        "limit": limit_of(recipe, row.sample),
        "rejection": row.rejection.explanation if row.rejection else None,
        "unchecked": bool(row.rejection and row.rejection.is_unchecked),
        "roles": [turn.role for turn in turns],
        "media": [
            _drawn(media, recipe, described)
            for side in rows_with_media(row)
            for media, described in zip(side.sample.media, media_payload(side), strict=True)
        ],
        "encoding": _encoding(Sample(turns), encoding, recipe.vocabulary, overlay) if encoding else None,
        "findings": findings,
        "recipeFindings": inspection.recipe_findings,
        "overlay": overlay,
        "marks": marks_payload(row.grounding, recipe.vocabulary) if row.grounding else None,
        "pair": pair,
        "desirable": row.sample.desirable if row.sample.task is Task.LABELLED else None,
    }


def limit_of(recipe: Traits, sample: Sample) -> int | None:
    return (recipe.for_task(sample.task) if isinstance(recipe, Recipe) else recipe).length_limit


def _pair(chosen: Encoding, rejected: Encoding, fork: int, turns: int) -> PairPayload:
    at = first_difference(chosen, rejected)
    return {
        "chosen": _totals(chosen),
        "rejected": _totals(rejected),
        "fork": fork,
        "firstDifference": at if at < chosen.longest else None,
        "turns": turns,
    }


def _totals(encoding: Encoding) -> TokenTotals:
    return {
        "length": encoding.length,
        "fullLength": encoding.full_length,
        "visualCount": encoding.visual_count,
        "trainedCount": encoding.trained_count,
        "room": encoding.room,
        "runs": encoding.runs,
        "kept": encoding.kept,
        "scored": encoding.scored,
    }


def media_payload(row: Row) -> list[MediaPayload]:
    """Each image and video, with its grids and with its placeholders beside its embeddings."""
    visuals: dict[int, Visual] = {}
    written: Counter[int] = Counter()
    kept: Counter[int] = Counter()
    if encoding := row.encoding:
        visuals = {visual.media: visual for visual in encoding.visuals}
        for run in encoding.runs:
            written[run.media] += run.count
            kept[run.media] += total(overlap([(run.start, run.stop)], encoding.kept))
    return [
        _media(media, visuals.get(index), written[index], kept[index]) for index, media in enumerate(row.sample.media)
    ]


def look_of(media: Media, recipe: Traits) -> Look:
    upright = media.orientation != 1 and recipe.applies_exif
    return Look(upright, media.has_alpha and not recipe.drops_alpha, media.decoder)


def _drawn(media: Media, recipe: Traits, described: MediaPayload) -> DrawnMedia:
    look = look_of(media, recipe) if described["used"] else Look(decoder=media.decoder)
    return {**described, "key": fingerprint(media, look), "look": look}


def _media(media: Media, visual: Visual | None, written: int, placeholders: int) -> MediaPayload:
    return {
        "kind": media.kind,
        "name": media.name,
        "width": media.width,
        "height": media.height,
        "frameCount": media.frame_count,
        "fps": media.fps,
        "problem": media.problem.message if media.problem else None,
        "used": visual is not None,
        "grids": visual.grids if visual else (),
        "frames": list(visual.frames) if visual and visual.kind == "video" else None,
        "features": (visual.features if visual.is_counted else None) if visual else 0,
        "arithmetic": visual.arithmetic if visual else "",
        "written": written,
        "placeholders": placeholders,
    }


def _encoding(sample: Sample, encoding: Encoding, vocabulary: Vocabulary, overlay: Overlay | None) -> EncodingPayload:
    shown = {*encoding.tokens, *encoding.retargets.values()}
    if overlay:
        shown.update(token for likely in overlay.alternatives.values() for token, _ in likely)
    return {
        **_totals(encoding),
        "tokens": encoding.tokens,
        # By length, so that an edit changes one of them.
        "spans": [(span.stop - span.start, span.turn, span.kind) for span in encoding.spans],
        "trained": encoding.trained,
        "thoughts": thoughts_of(sample, encoding, vocabulary),
        "retargets": encoding.retargets,
        "shift": encoding.shift,
        "blocks": list(blocks(encoding)),
        "pieces": pieces(shown, vocabulary),
        "special": [token for token in vocabulary.added.values() if token in shown],
    }


def pieces(tokens: Iterable[int], vocabulary: Vocabulary) -> Pieces:
    """The text of each token, or its bytes where they are not whole characters."""
    spell = _speller(vocabulary)
    return {token: spell(token) for token in tokens}


@lru_cache(maxsize=16)
def _speller(vocabulary: Vocabulary) -> Callable[[int], str | list[int]]:
    @lru_cache(maxsize=1 << 15)
    def spell(token: int) -> str | list[int]:
        piece = vocabulary.piece(token)
        try:
            return piece.decode() or f"<id {token}>"
        except UnicodeDecodeError:
            return list(piece)

    return spell
