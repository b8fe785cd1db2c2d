"""The files that an audit writes. Each appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import msgspec

from vlm_inspector.auditing.tally import has_error
from vlm_inspector.checks.remedies import Change
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.formats import Dataset, check_destinations, split_dataset
from vlm_inspector.sample import Origin


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is complete. Close it early to leave the path as it is."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
            abandoned = file.closed
        if not abandoned:
            draft.replace(path)
    except OSError as error:
        raise InspectorError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def beside(clean: Path) -> tuple[Path, Path]:
    """Where the removed rows and their reasons go."""
    suffix = "".join(clean.suffixes[-2:]) if clean.suffix == ".gz" else clean.suffix
    stem = clean.name.removesuffix(suffix)
    return clean.with_name(f"{stem}.removed{suffix}"), clean.with_name(f"{stem}.reasons.jsonl")


class Exports(ExitStack):
    """Every finding as a line of JSON, and the dataset split into rows with and without errors."""

    def __init__(self, dataset: Dataset, findings: Path | None, clean: Path | None) -> None:
        super().__init__()
        self._dataset, self._findings_path, self._clean = dataset, findings, clean
        self._paths = [*([findings] if findings else []), *([clean, *beside(clean)] if clean else [])]
        check_destinations(dataset, *self._paths)
        self._removed: set[int] = set()
        self._findings: IO[bytes] | None = None
        self._reasons: IO[bytes] | None = None

    def check_report_path(self, path: Path) -> None:
        if path.suffix.lower() not in (".html", ".json"):
            raise InspectorError(f"A report is saved as .html or .json, not as {path.name}.")
        check_destinations(self._dataset, path, *self._paths)

    def open(self) -> None:
        self._findings = self.enter_context(replacing(self._findings_path)) if self._findings_path else None
        self._reasons = self.enter_context(replacing(beside(self._clean)[1])) if self._clean else None

    def add_row(self, origin: Origin, findings: list[Finding], saved_by: Change | None) -> None:
        if not (self._findings or self._reasons):
            return
        where: dict[str, object] = {"row": origin.index, "file": origin.file, "line": origin.line, "id": origin.id}
        self.add_findings(findings, where)
        if self._reasons and has_error(findings):
            self._removed.add(origin.index)
            self._reasons.write(msgspec.json.encode(where | {"findings": findings, "saved_by": saved_by}) + b"\n")

    def add_findings(self, findings: list[Finding], where: dict[str, object]) -> None:
        if self._findings:
            for finding in findings:
                self._findings.write(msgspec.json.encode(where | msgspec.to_builtins(finding)) + b"\n")

    def finish(self, partial: bool) -> list[Path]:
        """What is written. Rows that were never checked cannot be called clean, so a partial audit splits nothing."""
        written = [self._findings_path] if self._findings_path else []
        if self._reasons and partial:
            self._reasons.close()
        elif self._clean:
            removed, reasons = beside(self._clean)
            written += [*split_dataset(self._dataset, self._removed, self._clean, removed), reasons]
        return written
