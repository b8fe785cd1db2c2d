"""An audit's report as self-contained HTML."""

import uuid
from functools import cache
from typing import Any

from vlm_inspector.render.html import page, script_literal, viewer_style
from vlm_inspector.render.modules import STATIC, joined


@cache
def report_script() -> str:
    """A JavaScript expression whose value has `drawAudit`."""
    return joined(STATIC / "report.js")


@cache
def report_style() -> str:
    """What the report needs beside the viewer's style."""
    return (STATIC / "report.css").read_text(encoding="utf-8")


def report_fragment(report: dict[str, Any]) -> str:
    name = f"vi-{uuid.uuid4().hex}"
    return (
        f'<style>{viewer_style()}{report_style()}</style><div id="{name}" class="vi vi-report">This view needs '
        f'JavaScript.</div><script>{report_script()}.drawAudit(document.getElementById("{name}"), '
        f"{script_literal(report)})</script>"
    )


def report_page(report: dict[str, Any]) -> str:
    return page("VLM Inspector: audit", report_fragment(report))
