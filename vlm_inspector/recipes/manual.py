"""Writes docs/options.md: `python -m vlm_inspector.recipes.manual > docs/options.md`."""

from vlm_inspector.recipes import RECIPES, recipe_class
from vlm_inspector.recipes.options import OptionInfo, describe

_OPENING = """# Options

Set an option with `--set NAME=VALUE`, with `options={...}` in Python, or under Options in the page. `null` unsets one
that allows it. `vlm-inspector recipes NAME` prints the same table.
"""


def page() -> str:
    lines = [_OPENING]
    for name in RECIPES:
        lines += [f"## {name}\n", "| Option | Default | Trainer's name | Meaning | Takes |", "| --- " * 5 + "|"]
        lines += [*map(_line, describe(recipe_class(name).options_type).values()), ""]
    return "\n".join(lines)


def _line(info: OptionInfo) -> str:
    theirs = {None: "none", info.name: "same"}.get(info.trainer_name, f"`{info.trainer_name}`")
    cells = f"`{info.name}`", f"`{info.default_text}`", theirs, info.meaning.replace("<", "&lt;"), info.accepts
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(page(), end="")
