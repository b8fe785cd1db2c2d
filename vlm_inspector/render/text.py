"""Users' text, made safe for a terminal or a figure."""


def printable(text: str, keep_lines: bool = False) -> str:
    """Escapes, direction overrides and other invisible characters are spelled out, such as <U+001B>."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or (keep_lines and character == "\n") else f"<U+{ord(character):04X}>"
        for character in text
    )


def wrapped(text: str, width: int, most: int) -> list[str]:
    """At most so many printable lines. A Chinese character counts as two of `width`."""
    from rich.console import Console
    from rich.text import Text

    lines = [line.plain.rstrip() for line in Text(printable(text[: width * (most + 1)])).wrap(Console(), width)]
    return lines if len(lines) <= most else [*lines[: most - 1], f"{lines[most - 1]} …"]
