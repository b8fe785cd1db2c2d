"""The files behind an audit's downloads."""

import mmap
import os
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from vlm_inspector.auditing.exports import Exports
from vlm_inspector.checks.remedies import Change
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import NOT_CHECKED, Finding, Severity
from vlm_inspector.formats import Dataset
from vlm_inspector.formats.media_files import media_files
from vlm_inspector.formats.split import write_download
from vlm_inspector.formats.unpack import Scratch
from vlm_inspector.outputs import Guard
from vlm_inspector.sample import Origin
from vlm_inspector.ui.tabs.dataset.folder import DOWNLOAD_MARK

SOUGHT_ROWS = 100  # in which a media file is looked for, to learn their folder
STOPPED = Finding(NOT_CHECKED, Severity.WARNING, "The audit was stopped, so later rows were not checked.")


class Downloads(Exports):
    """Writes the findings during the audit, but copies the dataset's rows only if they are asked for."""

    def __init__(self, dataset: Dataset, shorten: Callable[[str], str]) -> None:
        self._scratch, self._shorten = Scratch(), shorten
        self.findings = Path(self._scratch.path, "findings.jsonl")
        super().__init__(dataset, Guard(), self.findings)
        self._dataset, self._reasons = dataset, Path(self._scratch.path, "reasons.jsonl")
        self._reasons_path = self._reasons

    def finish(self, partial: bool) -> list[Path]:
        self.add_findings([STOPPED] * partial, {"row": None})
        self._streams.close()
        self._writer.commit(self.findings, self._reasons)
        return []

    def shortened(self, value: Any) -> Any:
        """JSON values, without the server's temporary folder."""
        if isinstance(value, dict):
            return {key: self.shortened(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.shortened(each) for each in value]
        return self._shorten(value) if isinstance(value, str) else value

    def add_row(self, origin: Origin, findings: list[Finding], saved_by: Change | None) -> None:
        super().add_row(origin, self._plain(findings), saved_by)

    def add_findings(self, findings: list[Finding], where: dict[str, object]) -> None:
        super().add_findings(self._plain(findings) if where["row"] is None else findings, where)

    def _plain(self, findings: list[Finding]) -> list[Finding]:
        return [replace(finding, message=self._shorten(finding.message)) for finding in findings]

    def zip_clean_rows(self, file: BinaryIO) -> None:
        mark = {DOWNLOAD_MARK: os.fsencode(self._media_folder())}
        try:
            write_download(file, self._dataset, self._removed, self._reasons, mark)
        except InspectorError as error:
            raise InspectorError(self._shorten(str(error))) from None

    def _media_folder(self) -> str:
        """Where the rows' relative paths start: within the zip, or else on this machine."""
        chunk = next(self._dataset.chunks())
        for sample in chunk.samples(stop=SOUGHT_ROWS, measured=False):
            sources = [media.source for media in sample.media if isinstance(media.source, str)]
            for found, source in product(media_files([sample], chunk.part.locator), sources):
                if found.endswith(os.sep + source):
                    folder, scratch = found.removesuffix(source), chunk.part.scratch
                    return folder.removeprefix(scratch.path + os.sep) if scratch else folder
        return ""

    def findings_of(self, row: int) -> Iterator[Finding]:
        """For a row that has some."""
        start = b'{"row":%d,' % row
        with self.findings.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
            lines.seek(lines.find(start))
            while (line := lines.readline()).startswith(start):
                yield msgspec.json.decode(line, type=Finding)
