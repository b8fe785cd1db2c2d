"""The HTTP API. Its docstrings and annotations are what `Client.view_api()` shows."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
import msgspec
from msgspec import Struct

from vlm_inspector import limits
from vlm_inspector.comparing import Comparison
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.pasted import PastedRows
from vlm_inspector.media.headers import measure_sample
from vlm_inspector.media.isolation import guarded
from vlm_inspector.sample import Sample
from vlm_inspector.ui import jobs, namesakes
from vlm_inspector.ui.bounded import BoundedInspection
from vlm_inspector.ui.gradio_adapter import api
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.batch.tab import MOST_ROWS
from vlm_inspector.ui.tabs.compare.tab import MOST_COLUMNS, RecipeChoice
from vlm_inspector.ui.tabs.dataset.files import Source
from vlm_inspector.ui.tabs.dataset.folder import Upload
from vlm_inspector.ui.tabs.dataset.jobs import AuditJob, AuditRequest

RUNNING = {"inspect": 4, "compare": 4, "audit": 1}

Json = dict[str, Any]
Files = list[gr.FileData]


def build(policy: Policy) -> None:
    endpoints = _Endpoints(policy)
    for name, count in RUNNING.items():
        api(getattr(endpoints, name), api_name=name, concurrency_limit=count)


class _Sent(Struct):
    path: str
    orig_name: str | None = None


class _Endpoints:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def inspect(
        self,
        rows: list[Json],
        recipe: str,
        options: Json | None = None,
        files: Files | None = None,
        collate: bool = False,
    ) -> Json:
        """Each dataset row's tokens, labels and findings in one trainer. Rows find `files` by name."""
        with _answering():
            loaded = self._policy.recipe(*msgspec.structs.astuple(_choice(recipe, options)))
            inspection = BoundedInspection(self._samples(rows, files), loaded, bool(collate), most=limits.API_TOKENS)
            if (count := sum(inspection.lengths)) > limits.API_TOKENS:
                raise InspectorError(f"The reply would hold {count:,} tokens, and the limit is {limits.API_TOKENS:,}.")
            return inspection.to_dict()

    def compare(
        self, row: Json, recipes: list[str], options: list[Json] | None = None, files: Files | None = None
    ) -> Json:
        """One dataset row under each of `recipes`. `options`, if given, has one entry for each recipe."""
        with _answering():
            names = msgspec.convert(recipes, list[str])
            own = msgspec.convert(options or [{}] * len(names), list[Json])
            if not 0 < len(names) <= MOST_COLUMNS or len(own) != len(names):
                raise InspectorError(f"Name 1 to {MOST_COLUMNS} recipes, with options for each of them or for none.")
            loaded = [self._policy.recipe(*column) for column in zip(names, own, strict=True)]
            return Comparison(self._samples([msgspec.convert(row, Json)], files)[0], loaded).to_dict()

    def audit(self, files: Files, recipe: str, options: Json | None = None, deep: bool = False) -> Json:
        """The report on a whole dataset. `files` are the dataset and its media, loose or in a zip."""
        with _answering():
            source = msgspec.convert({"uploads": msgspec.to_builtins(_uploads(files))}, Source)
            request = AuditRequest(source, _choice(recipe, options), deep=bool(deep))
            job = AuditJob(request, self._policy)
            name = jobs.start(job)
            try:
                while not job.ended.wait(1):
                    job.asked = time.monotonic()
                if error := job.status().get("error"):
                    raise InspectorError(error)
                return job.results.described
            finally:
                jobs.forget(name)

    def _samples(self, rows: object, files: object) -> list[Sample]:
        listed = msgspec.convert([rows] if isinstance(rows, dict) else rows, list[Any])
        if not 0 < len(listed) <= MOST_ROWS:
            raise InspectorError(f"Send 1 to {MOST_ROWS} rows, or audit them as a file.")
        named = namesakes.by_name((upload.name, self._policy.path(upload.path)) for upload in _uploads(files))
        samples, locator = PastedRows("\n".join(map(json.dumps, listed))).samples, self._policy.locator(files=named)
        namesakes.check_one_path_each(samples, named)
        for sample in samples:
            measure_sample(sample, locator)
        return samples


@contextmanager
def _answering() -> Iterator[None]:
    """Gradio checks no argument of an API function, and passes on the message of its own Error only."""
    try:
        with guarded():
            yield
    except (InspectorError, msgspec.ValidationError) as error:
        raise gr.Error(str(error), print_exception=False) from None


def _choice(recipe: object, options: object) -> RecipeChoice:
    return msgspec.convert({"recipe": recipe, "options": options or {}}, RecipeChoice)


def _uploads(files: object) -> list[Upload]:
    sent = msgspec.convert(files or [], list[_Sent])
    return [Upload(file.orig_name or Path(file.path).name, file.path) for file in sent]
