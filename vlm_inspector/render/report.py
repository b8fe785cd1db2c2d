"""An audit's report that draws and saves itself."""

from pathlib import Path

from vlm_inspector.auditing.exports import check_report_name
from vlm_inspector.auditing.report import Report
from vlm_inspector.input_files import guard_of
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media.locate import Pathname
from vlm_inspector.outputs import writing
from vlm_inspector.render.report_html import report_fragment, report_page


class DrawnReport(Report):
    def __init__(self, report: Report) -> None:
        vars(self).update(vars(report))

    def save(self, path: Pathname, *, force: bool = False) -> None:
        """By the suffix: .html (one file that needs no other) or .json. `force` replaces someone else's file."""
        check_report_name(Path(path))
        is_json = Path(path).suffix.lower() == ".json"
        with writing(path, guard_of(self.dataset, [self.recipe], force)) as file:
            file.write(json_bytes(self.to_dict()) if is_json else report_page(self.to_dict()).encode())

    def _repr_html_(self) -> str:
        return report_fragment(self.to_dict())
