"""An aligned token diff in the terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from vlm_inspector.comparing.diff import CONTEXT, Hunk, Item, differs
from vlm_inspector.render.terminal_tokens import token_name
from vlm_inspector.render.text import printable
from vlm_inspector.vocab import Vocabulary


def diff_lines(
    hunks: list[Hunk], names: tuple[str, str], vocabularies: tuple[Vocabulary, Vocabulary]
) -> Iterator[Text]:
    if not differs(hunks):
        yield Text(printable(f"{names[0]} and {names[1]} have the same tokens and labels."))
        return
    yield Text(printable(f"- {names[0]}"), "bold red")
    yield Text(printable(f"+ {names[1]}"), "bold green")
    yield Text("A trained token ends in *.", "dim")
    for hunk in hunks:
        if hunk.kind == "same":
            edge = CONTEXT if hunk.hidden else len(hunk.left)
            start, end = (_spelled(items, vocabularies[0]) for items in (hunk.left[:edge], hunk.left[edge:]))
            gap = f" ... {hunk.hidden:,} more ... " if hunk.hidden else ""
            yield Text(f"  {hunk.left[0].index:>6}  {start}{gap}{end}", "dim")
            continue
        sides = zip("-+", ("red", "green"), (hunk.left, hunk.right), vocabularies, strict=True)
        for sign, style, items, vocabulary in sides:
            if items:
                yield Text(f"{sign} {items[0].index:>6}  {_spelled(items, vocabulary)}", style)


def _spelled(items: Sequence[Item], vocabulary: Vocabulary) -> str:
    return "│".join(
        token_name(vocabulary, item.token, item.target) + f" × {item.count:,}" * (item.count > 1) + "*" * item.trained
        for item in items
    )
