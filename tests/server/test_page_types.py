from vlm_inspector.ui.head import STATIC
from vlm_inspector.ui.typedefs import page_declarations


def test_the_pages_declarations_are_up_to_date():
    command = "python -m vlm_inspector.ui.typedefs > vlm_inspector/ui/static/payloads.d.ts"
    assert (STATIC / "payloads.d.ts").read_text(encoding="utf-8") == page_declarations(), f"Run: {command}"
