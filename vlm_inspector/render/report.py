"""An audit's report that draws and saves itself."""

from pathlib import Path

import msgspec

from vlm_inspector.auditing.exports import Exports, replacing
from vlm_inspector.auditing.report import Report
from vlm_inspector.media.locate import Pathname
from vlm_inspector.render.report_html import report_fragment, report_page


class DrawnReport(Report):
    def __init__(self, report: Report) -> None:
        vars(self).update(vars(report))

    def save(self, path: Pathname) -> None:
        """By the suffix: .html (one file that needs no other) or .json."""
        Exports(self.dataset, None, None).check_report_path(Path(path))
        suffix = Path(path).suffix.lower()
        with replacing(Path(path)) as file:
            file.write(
                msgspec.json.encode(self.to_dict()) if suffix == ".json" else report_page(self.to_dict()).encode()
            )

    def _repr_html_(self) -> str:
        return report_fragment(self.to_dict())
