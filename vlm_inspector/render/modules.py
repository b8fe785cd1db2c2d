"""Joins ES modules into one script, since neither a saved file nor a notebook cell can import another file."""

import re
from pathlib import Path

STATIC = Path(__file__).parent / "static"
IMPORT = re.compile(r'^import \{([^}]*)\} from "(\.[^"]*)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
UNJOINED = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
COMMENT = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)


def joined(*entries: Path) -> str:
    """A JavaScript expression whose value has the entries' exports. Each module keeps its own scope.

    Modules use named imports from relative paths, put `export` before a declaration, and form no cycle.
    """
    names: dict[Path, str] = {}
    parts: list[str] = []

    def add(path: Path, importers: tuple[Path, ...] = ()) -> str:
        path = path.resolve()
        if path in importers:
            raise ValueError(f"{path.name} and {importers[-1].name} are in a cycle of imports.")
        if path not in names:
            source = COMMENT.sub("", path.read_text(encoding="utf-8"))
            exported = ", ".join(name for _, name in EXPORT.findall(source))

            def bind(found: re.Match[str]) -> str:
                module = add(path.parent / found[2], (*importers, path))
                return f"const {{{found[1].replace(' as ', ': ')}}} = {module};"

            body = EXPORT.sub(r"\1", IMPORT.sub(bind, source))
            if statement := UNJOINED.search(body):
                raise ValueError(f"{path.name} cannot be joined, because of: {statement[0]}")
            names[path] = f"module{len(names)}"
            parts.append(f"const {names[path]} = (() => {{\n{body}return {{ {exported} }};\n}})();")
        return names[path]

    exports = ", ".join(f"...{add(entry)}" for entry in entries)
    return "\n".join(['(() => { "use strict";', *parts, f"return {{ {exports} }}; }})()"])
