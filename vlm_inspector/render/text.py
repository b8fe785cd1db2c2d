"""Users' text, made safe for a terminal."""


def printable(text: str, keep_lines: bool = False) -> str:
    """Escapes, direction overrides and other invisible characters are spelled out, such as <U+001B>."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or (keep_lines and character == "\n") else f"<U+{ord(character):04X}>"
        for character in text
    )
