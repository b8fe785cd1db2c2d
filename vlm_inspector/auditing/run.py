"""An audit from start to end."""

import functools
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from vlm_inspector import checks
from vlm_inspector.auditing.absent_columns import absent_columns
from vlm_inspector.auditing.exports import Exports
from vlm_inspector.auditing.ledger import Ledger
from vlm_inspector.auditing.local import tally_locally
from vlm_inspector.auditing.tally import Job, Piece, Tally
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import Dataset
from vlm_inspector.input_files import guard_of
from vlm_inspector.pipeline import check_depth, dataset_findings, recipe_findings
from vlm_inspector.recipes import Recipe, own
from vlm_inspector.sample import Remark

if TYPE_CHECKING:
    from vlm_inspector.auditing.payload import AboutRun
    from vlm_inspector.auditing.report import Report

PIECE_ROWS, DEEP_PIECE_ROWS = 512, 16
TIMEOUT = 30.0
BATCH_SIZE = 8


class Progress(Struct, frozen=True):
    rows: int = 0
    done: float = 0.0  # the share of the dataset, from 0 to 1
    rate: float = 0.0  # rows a second
    seconds_left: float | None = None


class Audit:
    """Every row of a dataset under one recipe. Other threads may read `progress` and call `cancel` while it runs.

    With `on_server`, its workers run at low priority and under a cap on memory. `report` is where the caller will
    save the report, so that a bad place is refused before the work starts.
    """

    def __init__(
        self,
        dataset: Dataset,
        recipe: Recipe[Any],
        notes: Sequence[str] = (),
        *,
        deep: bool = False,
        headers_only: bool = False,
        ignore: Iterable[str] = (),
        batch_size: int = BATCH_SIZE,
        advice: bool = True,
        findings: str | PathLike[str] | None = None,
        clean: str | PathLike[str] | None = None,
        force: bool = False,
        report: Path | None = None,
        workers: int | None = None,
        ray: str | None = None,
        timeout: float = TIMEOUT,
        on_server: bool = False,
    ) -> None:
        for name, value in (("batch_size", batch_size), ("workers", workers), ("timeout", timeout)):
            if value is not None and not value > 0:
                raise InspectorError(f"{name} must be more than 0, not {value}.")
        check_depth(deep, headers_only)
        self.dataset, self.notes, self.progress = dataset, list(notes), Progress()
        codes = checks.known_codes(ignore, [remark.code for remark in recipe.remarks()])
        self._job = Job("", {}, deep, codes, advice, timeout, headers_only)
        findings_path, clean_path = (Path(path) if path else None for path in (findings, clean))
        guard = guard_of(dataset, [recipe], force)
        self._new_exports = functools.partial(Exports, dataset, guard, findings_path, clean_path, report, codes)
        self._take(recipe)
        self._differences: list[Remark] = []  # between the recipe that was asked for and the user's trainer
        self._batch_size, self._workers, self._ray, self._on_server = batch_size, workers, ray, on_server
        self._cancelled = False
        self._shares: deque[float] = deque()  # how much of the dataset is done after each piece under way

    def _take(self, recipe: Recipe[Any]) -> None:
        self.recipe, self.exports = recipe, self._new_exports()
        name, live = str(own.file_of(recipe.name) or recipe.name), recipe.line.opened if recipe.is_live else None  # type: ignore[attr-defined]
        self._job = replace(self._job, recipe=name, options=asdict(recipe.options), live=live)

    def cancel(self) -> None:
        """`run` then returns the report so far."""
        self._cancelled = True

    def run(self, on_progress: Callable[[Progress], None] = lambda progress: None) -> "Report":
        started = time.perf_counter()
        while isinstance(outcome := self._run(started, on_progress), Recipe):
            self._take(outcome)
        return outcome

    def _run(self, started: float, on_progress: Callable[[Progress], None]) -> "Report | Recipe[Any]":
        """The report or, with nothing written, the user's trainer if that must take the recipe's place."""
        ignore = self._job.ignore
        with self.exports as exports:
            exports.open()
            harmless = {"mixed-modality"} if self.recipe.feeds_dummy_image else set()
            ledger = Ledger(ignore | harmless, self.recipe.dialect, exports.add_row)
            with self._cancelling_on_ctrl_c():
                partial = not self._fill(ledger, on_progress)
            from vlm_inspector.auditing.report import Report  # numpy starts threads, so it loads after the workers

            if not partial and (trainer := self._judged(ledger)):
                return trainer
            exports.settle(ledger.rows)
            task = ledger.tasks.taken(self.recipe.options)
            of_recipe = recipe_findings(self.recipe.for_task(task), ledger.layouts, ignore)
            of_recipe += dataset_findings(self._differences, ignore)
            absent = [] if partial else absent_columns(self.dataset)
            of_dataset = dataset_findings(
                self.dataset.remarks + self._unloadable() + ledger.tasks.remarks() + absent, ignore
            )
            of_dataset += dataset_findings(ledger.frames.remarks(self.recipe.wanted_frame), ignore)
            exports.add_findings(of_recipe + of_dataset, {"row": None})
            assumed = ledger.tasks.notes(self.recipe.options) + ledger.agreement.notes()
            about: AboutRun = {
                "files": [str(path) for path in self.dataset.paths],
                "notes": self.notes + assumed + exports.notes(partial),
                "deep": self._job.deep,
                "headers_only": self._job.headers_only,
                "partial": partial,
                "ignored": sorted(ignore),
                "seconds": round(time.perf_counter() - started, 3),
                "batch_size": self._batch_size,
            }
            report = Report(self.dataset, self.recipe, ledger, of_recipe, of_dataset, about)
            report.written = [str(path) for path in exports.finish(partial)]
        return report

    def _judged(self, ledger: Ledger) -> Recipe[Any] | None:
        if not (at_hand := self.recipe.trainer_at_hand):
            return None
        from vlm_inspector.auditing.judging import judge

        judgement = judge(self.recipe, at_hand, self.dataset, ledger, self._job.headers_only, self._job.timeout)
        self.notes += filter(None, [judgement.note])
        self._differences = judgement.remarks
        return judgement.trainer

    def _unloadable(self) -> list[Remark]:
        """The first file that the trainer would refuse by its name."""
        dialect, names = self.recipe.dialect, [part.name for part in self.dataset.sources.parts if part.name]
        return list(islice(filter(None, map(dialect.unloadable, names)), 1)) if dialect else []

    def _fill(self, ledger: Ledger, on_progress: Callable[[Progress], None]) -> bool:
        """Whether it reached the end."""
        started = time.perf_counter()
        with closing(self._tallies()) as results:
            for tallies in results:
                if tallies is not None:
                    for tally in tallies:
                        ledger.add(tally)
                    done, seconds = self._shares.popleft(), time.perf_counter() - started
                    left = seconds * (1 - done) / done if done else None
                    self.progress = Progress(ledger.rows, done, ledger.rows / seconds, left)
                    on_progress(self.progress)
                if self._cancelled:
                    return False
        return True

    def _tallies(self) -> Generator[list[Tally] | None]:
        if not self._ray:
            return tally_locally(self._job, self._pieces(), self._workers, self._on_server)
        from vlm_inspector.auditing.on_ray import tally_on_ray

        return tally_on_ray(self._job, self._pieces(), self._ray, self._workers)

    def _pieces(self) -> Iterator[Piece]:
        size, before = DEEP_PIECE_ROWS if self._job.deep or self._job.live else PIECE_ROWS, 0.0
        for chunk in self.dataset.chunks():
            for start in range(0, chunk.rows, size):
                stop = min(start + size, chunk.rows)
                self._shares.append(before + (chunk.done - before) * stop / chunk.rows)
                yield Piece(chunk, start, stop)
            before = chunk.done

    @contextmanager
    def _cancelling_on_ctrl_c(self) -> Iterator[None]:
        """A second Ctrl-C interrupts as usual."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupted(*_: object) -> None:
            if self._cancelled:
                raise KeyboardInterrupt
            self.cancel()

        usual = signal.signal(signal.SIGINT, interrupted)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
