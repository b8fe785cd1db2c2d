"""Runs the usual checks on the rows of someone's own batch."""

from collections.abc import Iterable, Iterator
from typing import Any

from vlm_inspector import checks
from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import named_rows
from vlm_inspector.dumps.counts import FeatureCounts
from vlm_inspector.dumps.masking import SYMPTOMS, explain_mask
from vlm_inspector.dumps.positions import position_findings, timing_findings
from vlm_inspector.encoding import Batch, Encoding, Kind, Shift
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.readback.completions import tensors_of
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.processor import processor_of
from vlm_inspector.readback.rows import BatchRows, FoundRow
from vlm_inspector.readback.templates import Template
from vlm_inspector.readback.tensors import GRIDS, Tensors
from vlm_inspector.readback.turns import UNKNOWN
from vlm_inspector.recipes import load_recipe, recipe_names
from vlm_inspector.recipes.base import Traits
from vlm_inspector.sample import ASSISTANT, Origin
from vlm_inspector.vocab import Vocabulary

# The other checks need the dataset's row or its files.
_FROM_TEXT = {"special-token-in-text", "empty-answer", "role-order", "unknown-role"}
_SENTENCE_ENDS = tuple(".!?。！？\"')]}>")


class OwnTrainer(Traits):
    """Reads and checks what a trainer has already made."""

    name = "own"
    model = "Your batch"
    trainer = "your own trainer"
    control_tokens = ()

    def __init__(
        self,
        tokenizer: Any,
        max_length: int | None,
        mask_history: bool,
        ignore: Iterable[str],
        unchecked: Iterable[str] = (),
    ) -> None:
        if isinstance(tokenizer, str) and tokenizer in recipe_names():
            tokenizer = load_recipe(tokenizer)
        if isinstance(tokenizer, Traits):
            self.lexicon, self.processor = Lexicon(tokenizer.vocabulary), tokenizer.processor_settings
        else:
            self.lexicon, self.processor = Lexicon(tokenizer), processor_of(tokenizer)
        self.max_length, self.mask_history = max_length, mask_history
        self.ignore = checks.known_codes(ignore)
        self.reserved_text = tuple(self.lexicon.pieces[token].decode() for token in self.lexicon.stops)
        self._template: Template | None = None
        shown = _FROM_TEXT | {code for code, check in CHECKS.items() if check.family == "labels"}
        self._checker = checks.Checker(self, False, frozenset(CHECKS) - shown.difference(unchecked))

    @property
    def length_limit(self) -> int | None:
        return self.max_length

    def default_vocabulary(self) -> Vocabulary:
        return self.lexicon.vocabulary

    def read(self, tensors: Tensors) -> BatchRows:
        rows = BatchRows(tensors, self.lexicon, self.mask_history, self._template)
        self._template = rows.template
        return rows

    def counts(self, rows: BatchRows) -> list[FeatureCounts]:
        return [FeatureCounts(kind, rows, self.processor, self.lexicon) for kind in GRIDS]

    def row_findings(self, rows: BatchRows) -> Iterator[list[Finding]]:
        has_labelled_text = any(row.encoding.trained and not row.encoding.runs for row in rows.found)
        for row, is_cut in zip(rows.found, self._cuts(rows), strict=True):
            found = self._checker.check(row.sample, row.encoding, None)
            if found and row.sample.turns[0].role == UNKNOWN:  # a cut left it, or no template is known
                found = [each for each in found if each.code not in _FROM_TEXT or each.turn not in (0, 1)]
            others = row.encoding.retargets  # one here and there is a trainer's habit
            if any(at + 1 in others and at + 2 in others for at in others):
                found = [_misaligned(row.encoding), *(each for each in found if each.code != "answer-unlabelled")]
            if is_cut and rows.tensors.is_rollout and not row.encoding.trained:  # the trainer masks those on purpose
                found = [each for each in found if each.code not in SYMPTOMS]
            if self.max_length and row.encoding.length >= self.max_length and rows.has_lost_start(row):
                found.append(_headless(row.encoding))
            if is_cut:
                found = self._as_cut(row, found)
            elif found and not others:
                explain_mask(row.encoding, found, has_labelled_text)
            yield checks.ordered(found, self.ignore) if found else found

    def batch_findings(self, rows: BatchRows, counts: list[FeatureCounts], batch: Batch | None) -> list[Finding]:
        """Without `batch`, the checks of its padding and its mask are left out."""
        found = checks.check_batch(batch, [row.encoding for row in rows.found]) if batch else []
        if rows.unparted:
            lines = {rows.found[number].place.line for number in rows.unparted}
            numbers = [row.place.row for row in rows.found if row.place.line in lines]
            message = (
                f"Nothing in the batch parts {named_rows(numbers)}, which are packed, so they attend to each other."
            )
            fix = "Start the position ids again at each row, or pass cu_seqlens."
            found.append(CHECKS["packed-rows-mix"].finding(Hit(message, fix, rows=numbers)))
        found += [finding for each in counts for finding in each.findings(self.max_length)]
        found += [*position_findings(rows, self.processor), *timing_findings(rows)]
        return checks.ordered(found, self.ignore)

    def template_findings(self, rows: BatchRows) -> list[Finding]:
        if rows.template or "template-unknown" in self.ignore:
            return []
        cause = CHECKS["template-unknown"].finding(Hit("No known chat template's markers are in the ids."))
        unchecked = CHECKS["not-checked"].finding(Hit("The labels were not checked against the turns.", cause.fix))
        unchecked.caused_by = cause.code
        return checks.ordered([cause, unchecked], self.ignore)

    def _cuts(self, rows: BatchRows) -> list[bool]:
        """A row that ends inside a turn was cut, or lacks its stop token. Only the longest can have been cut."""
        unfinished = [row for row in rows.found if row.is_open]
        if not unfinished or rows.tensors.is_rollout:  # only its length limit ends a rollout without a stop token
            return [row.is_open for row in rows.found]
        limit = self.max_length or max(row.encoding.length for row in rows.found)
        # Cutting may come before the shift drops a token.
        at_limit = [
            row.is_open and row.encoding.length >= limit - (row.encoding.shift is not Shift.NONE) for row in rows.found
        ]
        if self.max_length:
            return at_limit
        if sum(at_limit) < len(unfinished):  # the trainer leaves shorter rows open too
            return [
                cut and row.sample.turns[-1].role != ASSISTANT for cut, row in zip(at_limit, rows.found, strict=True)
            ]
        alone = unfinished[0].sample.turns[-1]
        is_whole = (
            len(unfinished) == 1
            and limit % 32
            and limit % 50
            and alone.role == ASSISTANT
            and alone.text.rstrip().endswith(_SENTENCE_ENDS)
        )
        return [cut and not is_whole for cut in at_limit]

    def _as_cut(self, row: FoundRow, found: list[Finding]) -> list[Finding]:
        """Says that the row is cut, in place of what only follows from that."""
        last, length = row.encoding.spans[-1], row.encoding.length
        end = [(last.stop - 1, last.stop)]
        is_answer = row.sample.turns[-1].role == ASSISTANT
        found = [
            each
            for each in found
            if not (each.code == "stop-token-unlabelled" and each.positions == end)
            and not (each.code == ("empty-answer" if is_answer else "role-order") and each.turn == last.turn)
            and not (each.code in ("reasoning-malformed", "tool-call-malformed") and each.turn == last.turn)
        ]
        where = "inside an answer, with no stop token" if is_answer else "before the answer to its last question"
        hit = Hit(
            f"The row ends at {length:,} tokens, {where}, so it looks cut.",
            "Raise the length limit, or shorten the row.",
            last.turn,
            positions=end,
        )
        found.insert(0, CHECKS["truncated-answer"].finding(hit))
        if last.kind is Kind.MEDIA and row.encoding.runs and row.encoding.runs[-1].stop == last.stop:
            message = f"The row ends at {length:,} tokens, inside the placeholders of an image or video."
            fix = "Raise the length limit, or lower the tiles, pixels or frames."
            hit = Hit(message, fix, last.turn, last.media, [(last.start, last.stop)])
            found.insert(0, CHECKS["truncated-media"].finding(hit))
        return found


class BatchInspection(Inspection):
    """The rows that a collator's output holds, their findings, and the batch itself."""

    def __init__(
        self,
        batch: object,
        tokenizer: Any,
        *,
        max_length: int | None = None,
        mask_history: bool = False,
        ranks: int = 1,
        ignore: Iterable[str] = (),
    ) -> None:
        trainer = OwnTrainer(tokenizer, max_length, mask_history, ignore)
        self._begin(trainer, collated=True)
        rows = trainer.read(tensors_of(batch))
        if not 1 <= ranks <= (width := max(map(len, rows.tensors.ids))):
            raise InspectorError(f"The sequence-parallel size must be from 1 to {width:,}, the batch's width.")
        for row, findings in zip(rows.found, trainer.row_findings(rows), strict=True):
            row.sample.origin = Origin(row.place.row)
            self.rows.append(Row(row.sample, row.encoding, None, findings))
        self.batch = rows.as_batch()
        self.batch.sequence_parallel_size = ranks
        self._counts = trainer.counts(rows)
        self.batch_findings = trainer.batch_findings(rows, self._counts, self.batch)
        if any(each.is_unexpanded for each in self._counts):
            trainer.max_length = None  # how much of it a row takes is unknown
        self._notes = rows.tensors.notes
        self.template = rows.template.name if rows.template else None
        self.shift = max((row.encoding.shift for row in rows.found), key=list(Shift).index)
        self.recipe_findings = trainer.template_findings(rows)

    @property
    def reading(self) -> str:
        """What was worked out, in a few sentences."""
        turns = f"Turns are read from {self.template} markers" if self.template else "No chat template is recognised"
        labels = f"{turns}; the labels are {'not ' * (self.shift is Shift.NONE)}shifted."
        return " ".join([labels, *self._notes, *(each.reading for each in self._counts if each.reading)])

    def to_dict(self) -> dict[str, Any]:
        described = super().to_dict()
        for row, shown in zip(self.rows, described["rows"], strict=True):
            assert row.encoding
            for media, visual in zip(shown["media"], row.encoding.visuals, strict=True):
                media["width"] = media["height"] = None
                media["placeholders"] = sum(run.count for run in row.encoding.runs if run.media == visual.media)
                media["features"] = visual.features if visual.is_counted else None
        return described | {"template": self.template, "shift": self.shift.value, "reading": self.reading}


def _headless(encoding: Encoding) -> Finding:
    message = f"The row has {encoding.length:,} tokens and starts inside a turn, so it looks cut from the left."
    return CHECKS["truncated-prompt"].finding(Hit(message, positions=[(0, 1)]))


def _misaligned(encoding: Encoding) -> Finding:
    message = (
        f"{len(encoding.retargets):,} of the row's labels are neither their own token nor the next, "
        "so the model is taught other text than the row has."
    )
    fix = "Shift the labels at most once, and pad them on the same side as the ids."
    return CHECKS["answer-unlabelled"].finding(Hit(message, fix, positions=encoding.trained))
