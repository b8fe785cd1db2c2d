"""Encode, collate, check: the one way through, for the page, the command line, the audit and inference."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from vlm_inspector import limits
from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import Sample

SCHEMA = 1


class Row(Struct):
    """A sample and its fate in one trainer."""

    sample: Sample
    encoding: Encoding | None  # a rejected row has one too if the trainer got that far
    rejection: Rejection | None
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        sample, encoding = self.sample, self.encoding
        described: dict[str, Any] = {
            "turns": [{"role": turn.role, "text": turn.text} for turn in sample.turns],
            "media": [{"kind": media.kind, "width": media.width, "height": media.height} for media in sample.media],
        }
        if self.rejection:
            described |= {"outcome": "rejected", "why": explain(self.rejection)}
        elif encoding:
            described |= {
                "outcome": "encoded",
                "input_ids": encoding.input_ids(),
                "labels": encoding.labels(),
                "views": encoding.view_sizes(),
                "frames": [list(visual.frames) for visual in encoding.visuals if visual.frames is not None],
            }
        return described | {"findings": msgspec.to_builtins(self.findings)}


class Inspection:
    """Some rows under one recipe and, if asked for, their batch."""

    def __init__(self, samples: Iterable[Sample], recipe: Recipe[Any], collate: bool = False) -> None:
        self.recipe = recipe
        self.recipe_findings = [Finding(remark.code, Severity.ERROR, remark.message) for remark in recipe.remarks()]
        self.rows = [inspect_sample(sample, recipe) for sample in samples]
        self.collated = collate
        self.batch: Batch | None = None
        self.batch_findings: list[Finding] = []
        if collate:
            self._collate()

    def _collate(self) -> None:
        kept = [(row.sample, row.encoding) for row in self.rows if row.encoding and not row.rejection]
        if not kept:
            return
        try:
            self.batch = self.recipe.collate([sample for sample, _ in kept], [encoding for _, encoding in kept])
        except Rejection as rejection:
            self.batch_findings.append(Finding("batch-rejected", Severity.ERROR, explain(rejection)))

    def to_dict(self) -> dict[str, Any]:
        described = {
            "schema": SCHEMA,
            "recipe": self.recipe.name,
            "trainer": self.recipe.trainer,
            "options": msgspec.to_builtins(self.recipe.options),
            "recipe_findings": msgspec.to_builtins(self.recipe_findings),
            "rows": [row.to_dict() for row in self.rows],
        }
        if self.collated:
            described["batch"] = self.batch.tensors if self.batch else None
        return described | {"batch_findings": msgspec.to_builtins(self.batch_findings)}


def inspect_sample(sample: Sample, recipe: Recipe[Any]) -> Row:
    encoding, rejection = encode(sample, recipe)
    findings = [Finding("row-rejected", Severity.ERROR, explain(rejection))] if rejection else []
    return Row(sample, encoding, rejection, findings)


def encode(sample: Sample, recipe: Recipe[Any]) -> tuple[Encoding | None, Rejection | None]:
    try:
        if why := sample.unreadable or _past_limit(sample):
            raise Rejection(Fate.UNREAD, why, "unreadable-row")
        _ = recipe.ids  # a tokenizer that lacks a control token fails every row
        encoding = recipe.encode(sample)
        if encoding.full_length > limits.ROW_TOKENS:
            why = f"it makes {encoding.full_length:,} tokens, and the limit is {limits.ROW_TOKENS:,}"
            raise Rejection(Fate.UNREAD, why, "over-length")
    except Rejection as rejection:
        return rejection.encoding, rejection.with_traceback(None)
    return encoding, None


def explain(rejection: Rejection) -> str:
    if rejection.fate is Fate.UNREAD:
        return f"The row was not inspected: {rejection.why}."
    return f"The trainer {rejection.fate}: {rejection.why}."


def _past_limit(sample: Sample) -> str | None:
    sizes = (
        (len(sample.turns), limits.ROW_TURNS, "turns"),
        (len(sample.media), limits.ROW_MEDIA, "images and videos"),
        (sum([len(turn.text) for turn in sample.turns]), limits.ROW_CHARACTERS, "characters"),
    )
    for size, limit, unit in sizes:
        if size > limit:
            return f"it has {size:,} {unit}, and the limit is {limit:,}"
    return None
