"""TypeScript declarations of each tab's calls and data, so that tsc checks its scripts against its Python.

python -m vlm_inspector.ui.typedefs > vlm_inspector/ui/static/payloads.d.ts
"""

import re
from collections.abc import Callable
from typing import Any, get_type_hints

from msgspec.inspect import type_info

from vlm_inspector.render.typedefs import TypeWriter, viewer_declarations
from vlm_inspector.ui import links
from vlm_inspector.ui.app import tabs
from vlm_inspector.ui.head import PageStart
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.inspect.tab import InspectedRow


def page_declarations() -> str:
    policy = Policy(local=True)
    writer, views = TypeWriter(), [links.view(policy), *tabs(policy).values()]
    for kind in (PageStart, InspectedRow, *(type(view.data) for view in views if view.data)):
        writer.spelled(type_info(kind))
    apis = [
        f"export type {view.name.title()}Api = {{\n{''.join(_signature(call, writer) for call in view.calls)}}};"
        for view in views
    ]
    of_viewer = set(re.findall(r"^export type (\w+)", viewer_declarations(), re.MULTILINE))
    own = [*apis, *(writer.blocks[name] for name in sorted(writer.blocks.keys() - of_viewer))]
    used = ", ".join(sorted(of_viewer.intersection(re.findall(r"\w+", "".join(own)))))
    imports = f'import type {{ {used} }} from "../../render/static/payloads.js";'
    return "\n\n".join(["// Generated from the Python types by ui/typedefs.py. Do not edit.", imports, *own]) + "\n"


def _signature(call: Callable[[Any], object], writer: TypeWriter) -> str:
    request, reply = (writer.spelled(type_info(hint)) for hint in get_type_hints(call).values())
    return f"  {call.__name__}: ({'' if request == 'null' else f'request: {request}'}) => Promise<{reply}>;\n"


if __name__ == "__main__":
    print(page_declarations(), end="")
