"""A model's loss on each trained token, in the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType, group
from rich.table import Column, Table
from rich.text import Text

from vlm_inspector.render.terminal_tokens import spell
from vlm_inspector.render.text import printable

LONGEST_BAR = 10


@group()
def score_report(title: str, report: Mapping[str, Any]) -> Iterator[RenderableType]:
    """`report` is what `score --json` prints."""
    yield Text(printable(title, keep_lines=True) + "\n")
    if report["tokens"]:
        has_blank = report["blank_loss"] is not None
        yield _tokens(report["tokens"], has_blank)
        blank = f", and {report['blank_loss']:.4f} with blank pictures" if has_blank else ""
        yield Text(f"\nMean loss over {len(report['tokens']):,} trained tokens: {report['loss']:.4f}{blank}", "bold")
    else:
        yield Text("No token of this row is trained, so it has no loss. `vlm-inspector inspect` shows why.", "bold")
    if report["tiles"]:
        yield Text("\nThe chosen token's loss with one part grey, the most needed part first:")
        yield _tiles(report["tiles"])
    yield _difference(report["train_against_serve"])


def _tokens(tokens: Sequence[Mapping[str, Any]], has_blank: bool) -> Table:
    numbers = [_numbers("Loss"), Column(""), *([_numbers("Blank")] if has_blank else [])]
    words = Column("Token", overflow="fold"), Column("Likeliest", overflow="fold")
    table = Table(_numbers("Position"), words[0], *numbers, words[1], box=None)
    for token in tokens:
        loss = token["loss"]
        bar = "█" * round(min(loss, LONGEST_BAR)) if math.isfinite(loss) else ""
        blank = [f"{token['blank_loss']:.3f}"] if has_blank else []
        likeliest = "  ".join(f"{_shown(each['text'])} {each['probability']:.0%}" for each in token["alternatives"])
        table.add_row(
            *map(Text, (str(token["position"]), _shown(token["text"]), f"{loss:.3f}", bar, *blank, likeliest))
        )
    return table


def _tiles(effects: Sequence[Mapping[str, Any]]) -> Table:
    table = Table(_numbers("File"), "Part", _numbers("Loss"), _numbers("Change"), box=None)
    for effect in sorted(effects, key=lambda effect: -effect["change"]):
        tile = effect["tile"]
        left, top, right, bottom = tile["box"]
        part = f"{left:.0%} to {right:.0%} across, {top:.0%} to {bottom:.0%} down"
        part = part if tile["frame"] is None else f"frame {tile['frame'] + 1}"
        table.add_row(str(tile["media"] + 1), part, f"{effect['loss']:.3f}", f"{effect['change']:+.3f}")
    return table


def _difference(difference: Mapping[str, Any] | None) -> Text:
    if difference is None:
        return Text("\nThe prompt at inference is the same as in training.")
    return Text(
        f"\nThe prompt for turn {difference['turn'] + 1} differs at inference, from token {difference['position']:,}:\n"
        f"  after     {_shown(difference['before'])}\n"
        f"  training  {_shown(difference['training']) or '(cut off)'}\n"
        f"  serving   {_shown(difference['serving'])}"
    )


def _numbers(header: str) -> Column:
    return Column(header, justify="right", no_wrap=True)


def _shown(text: str) -> str:
    return spell(text.encode())
