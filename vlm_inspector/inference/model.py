"""A loaded model: chat, loss for each token, what the picture adds, and training against serving."""

import codecs
import math
import os
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec.structs import replace

from vlm_inspector import pipeline
from vlm_inspector.encoding import Encoding, Grid, Rejection, Visual, shared_length
from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.regions import view_box
from vlm_inspector.inference.conversation import before, unanswered, with_question
from vlm_inspector.inference.engine import Engine, Prediction, Request
from vlm_inspector.inference.line import Line, free_memory
from vlm_inspector.inference.results import (
    Alternative,
    Blank,
    Difference,
    Reply,
    Sampling,
    Score,
    TileEffect,
    TokenScore,
)
from vlm_inspector.media import Locator, measure
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import ASSISTANT, USER, Media, MediaKind, Sample
from vlm_inspector.vocab import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

Options: TypeAlias = Mapping[str, object] | None

MOST_ALTERNATIVES = 20
EXCERPT = 12  # tokens on each side of a difference
UNTILED = Grid("part", 1, 1, 3, 3)  # how a picture of one view is divided


class Model:
    """Safe to share between threads and users. `options` are those of the model's recipe."""

    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name
        self._loaded: tuple[Engine, Line] | None = engine, Line(engine)

    @property
    def engine(self) -> Engine:
        return self._parts()[0]

    def __str__(self) -> str:
        return f"{self.name} ({self.engine.name} on {self.engine.device})"

    def give_way(self) -> None:
        """Work at low priority from now on. Call it before the first request, which starts torch's threads."""
        self._parts()[1].give_way()

    def recipe(self, options: Options = None) -> Recipe[Any]:
        """The recipe whose tokens are scored."""
        return self.engine.recipe(options or {})

    def prompt(self, sample: Sample, options: Options = None) -> Encoding:
        """The tokens with which the sample's last question is asked."""
        if why := pipeline.past_limit(sample):
            raise InspectorError(f"The sample is too large: {why}.")
        with refusals():
            recipe = self.recipe(options)
            return self.engine.prompt(unanswered(recipe.measured(sample)), recipe)

    def prefetch(self, sample: Sample, options: Options = None) -> None:
        """Prepare the sample's media in the background, such as while the user types."""
        with suppress(InspectorError):  # the request itself will say what is wrong
            sample = self.recipe(options).measured(sample)
            request = Request(self.prompt(with_question(sample, ""), options), sample.media)
            self._check(request.encoding, 0)
            self.engine.prefetch(request)

    def chat(
        self, sample: Sample, sampling: Sampling | None = None, options: Options = None, stop: Event | None = None
    ) -> Generator[Reply, None, None]:
        """Answer the sample's last question. Each Reply holds the whole text so far."""
        started = time.perf_counter()
        sample = self.recipe(options).measured(sample)
        encoding, sampling = self.prompt(sample, options), sampling or Sampling()
        self._check(encoding, 1)
        most = min(sampling.max_new_tokens, self.engine.context - encoding.length)
        request = Request(encoding, unanswered(sample).media)
        vocabulary, stop_ids = self.recipe(options).vocabulary, self.engine.stop_ids
        characters = codecs.getincrementaldecoder("utf-8")("replace")
        reply, text, first = Reply("", (), encoding.length, None, None), "", 0.0
        with closing(self._run("generate", request, replace(sampling, max_new_tokens=most), stop=stop)) as tokens:
            for token in tokens:
                now = time.perf_counter()
                first = first or now
                text += "" if token in stop_ids else characters.decode(vocabulary.piece(token))
                rate = len(reply.tokens) / (now - first) if now > first else None
                reply = Reply(text.strip(), (*reply.tokens, token), encoding.length, first - started, rate)
                yield reply
        finish: Literal["stop", "length", "cancelled"] = "length" if len(reply.tokens) == most else "cancelled"
        yield replace(reply, finish="stop" if stop_ids.intersection(reply.tokens[-1:]) else finish)

    def answer(self, sample: Sample, sampling: Sampling | None = None, options: Options = None) -> Reply:
        """The last Reply of `chat`."""
        return next(reply for reply in self.chat(sample, sampling, options) if reply.finish)

    def score(
        self,
        sample: Sample,
        options: Options = None,
        *,
        alternatives: int = 5,
        blank: bool = False,
        stop: Event | None = None,
    ) -> Score:
        """The loss of each trained token and, with `blank`, its loss when every picture is grey."""
        if not 0 <= alternatives <= MOST_ALTERNATIVES:
            raise InspectorError(f"alternatives must be from 0 to {MOST_ALTERNATIVES}, not {alternatives}.")
        recipe = self.recipe(options)
        sample = recipe.measured(sample)
        encoding = _training(sample, recipe)
        positions = [position for stretch in encoding.scored for position in range(*stretch)]
        targets, vocabulary = encoding.full_targets(), recipe.vocabulary
        predicted = self._predict(Request(encoding, sample.media), positions, alternatives, stop)
        tokens = [
            TokenScore(
                position,
                targets[position],
                _text(vocabulary.piece(targets[position])),
                loss,
                [Alternative(token, _text(vocabulary.piece(token)), math.exp(log)) for token, log in likeliest],
            )
            for position, (loss, likeliest) in zip(positions, predicted, strict=True)
        ]
        if blank and encoding.visual_count:
            request = Request(encoding, sample.media, tuple(Blank(visual.media) for visual in encoding.visuals))
            for token, (loss, _) in zip(tokens, self._predict(request, positions, 0, stop), strict=True):
                token.blank_loss = loss
        return Score(recipe, encoding, tokens)

    def tile_effects(
        self, sample: Sample, position: int, options: Options = None, stop: Event | None = None
    ) -> Iterator[TileEffect]:
        """Which tiles a trained token needs: one pass for each, with that tile grey at every scale."""
        sample = self.recipe(options).measured(sample)
        encoding = _training(sample, self.recipe(options))
        if not any(position in range(*stretch) for stretch in encoding.scored):
            raise InspectorError(f"The token at position {position} is not trained, so it has no loss.")
        seen = {run.media for run in encoding.runs if run.start < position}
        tiles = [tile for visual in encoding.visuals if visual.media in seen for tile in _tiles(visual)]
        if not tiles:
            raise InspectorError(f"No picture comes before the token at position {position}.")
        [(whole, _)] = self._predict(Request(encoding, sample.media), [position], 0, stop)
        for tile in tiles:
            [(loss, _)] = self._predict(Request(encoding, sample.media, (tile,)), [position], 0, stop)
            yield TileEffect(tile, loss, loss - whole, len(tiles))

    def train_against_serve(self, sample: Sample, options: Options = None) -> Difference | None:
        """None if the prompt for every answer is just what the trainer puts before that answer."""
        recipe = self.recipe(options)
        training = _training(sample, recipe).input_ids()
        for turn in range(1, len(sample.turns)):
            if (sample.turns[turn - 1].role, sample.turns[turn].role) != (USER, ASSISTANT):
                continue
            serving = self.prompt(before(sample, turn), options).input_ids()
            at = shared_length(training, serving)
            if at < len(serving):
                shared = _excerpt(recipe.vocabulary, serving[:at])[-EXCERPT:]
                trained, served = (_excerpt(recipe.vocabulary, ids[at:])[:EXCERPT] for ids in (training, serving))
                return Difference(turn, at, *(_text(b"".join(pieces)) for pieces in (shared, trained, served)))
        return None

    def embed_image(self, path: str | os.PathLike[str], options: Options = None) -> "Tensor":
        """[tokens, hidden]: what the language model receives for this image alone, in float32 on the CPU."""
        sample = with_question(sample_about([path]), "")
        [embeddings] = self._run("embed", Request(self.prompt(sample, options), sample.media))
        return embeddings  # type: ignore[no-any-return]

    def close(self) -> None:
        """End the requests under way, stop any worker, and free the memory."""
        if self._loaded:
            self._loaded[1].close()
            self._loaded = None
            free_memory()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _parts(self) -> tuple[Engine, Line]:
        if self._loaded is None:
            raise InspectorError(f"{self.name} has been unloaded.")
        return self._loaded

    def _run(
        self, method: str, request: Request, *more: object, stop: Event | None = None
    ) -> Generator[Any, None, None]:
        self.engine.prefetch(request)  # while it waits in line
        return self._parts()[1].run(method, request, *more, stop=stop)

    def _predict(self, request: Request, positions: list[int], top: int, stop: Event | None) -> list[Prediction]:
        if not positions:
            return []
        encoding = request.encoding
        self._check(encoding, 0)
        index_of = {position: index for index, position in enumerate(encoding.select([*range(encoding.full_length)]))}
        targets = encoding.full_targets()
        predicted = list(self._run("predict", request, {index_of[at]: targets[at] for at in positions}, top, stop=stop))
        if len(predicted) < len(positions):
            raise InspectorError("Scoring was stopped.")
        return predicted

    def _check(self, encoding: Encoding, room: int) -> None:
        if encoding.length + room > self.engine.context:
            raise InspectorError(
                f"The sample makes {encoding.length:,} tokens, and the model's context holds {self.engine.context:,}, "
                "the answer included. Shorten the text, or use fewer pictures, tiles or frames."
            )
        placeholders = {run.index for run in encoding.runs}
        for index, token in enumerate(encoding.tokens):
            if token >= self.engine.token_count and index not in placeholders:
                text = _text(self.recipe().vocabulary.piece(token))
                raise InspectorError(f"The text holds the token {text}, for which this checkpoint has no embedding.")


def sample_about(
    images: Sequence[str | os.PathLike[str]] = (), videos: Sequence[str | os.PathLike[str]] = ()
) -> Sample:
    """A chat about these files, before its first question."""
    files: list[tuple[MediaKind, Any]] = [*(("image", path) for path in images), *(("video", path) for path in videos)]
    media = [Media(kind, os.fspath(path), os.path.abspath(os.path.expanduser(path))) for kind, path in files]
    for each in media:
        measure(each, Locator([]))
        if each.problem:
            raise InspectorError(f"{each.problem.message}.")
    return Sample([], media)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except Rejection as rejection:
        raise InspectorError(f"The model cannot take this: {rejection.why}.") from None


def _training(sample: Sample, recipe: Recipe[Any]) -> Encoding:
    encoding, rejection = pipeline.encode(sample, recipe)
    if rejection:
        raise InspectorError(f"There are no training tokens. {rejection.explanation}")
    assert encoding
    return encoding


def _tiles(visual: Visual) -> list[Blank]:
    if visual.kind == "video":
        return [Blank(visual.media, frame=frame) for frame in range(visual.pictures)]
    grid = max(visual.grids, key=lambda grid: grid.views, default=UNTILED)
    grid = grid if grid.views > 1 else UNTILED
    return [Blank(visual.media, view_box(grid, view)) for view in range(grid.views)]


def _text(spelling: bytes) -> str:
    """Part of a character shows as its bytes."""
    return spelling.decode(errors="backslashreplace")


def _excerpt(vocabulary: Vocabulary, ids: list[int]) -> list[bytes]:
    """Each token's bytes, with a run of placeholders as one."""
    pieces = []
    for token, run in groupby(ids):
        piece, count = vocabulary.piece(token), len(list(run))
        pieces += [piece + f"×{count}".encode()] if count > EXCERPT else [piece] * count
    return pieces
