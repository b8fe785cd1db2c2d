"""What a shell makes of a word: quotes, variables, arithmetic and splitting.

What only running the script could tell stays in the text between two NULs, which no shell word can hold.
"""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from tree_sitter import Node

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.kit.scripts.syntax import decoded, parts_of, text_of

MOST_CHARACTERS = 4_000_000  # of all the values that a script uses, which can double with each line
LONGEST_TRIMMED = 4_096

ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: int(left / right),
    "%": operator.mod,
}
is_integer = re.compile(r"-?(0|[1-9][0-9]{0,17})").fullmatch
_UNKNOWN = re.compile("\0([^\0]*)\0")
_BLANKS_OR_UNKNOWN = re.compile("([ \t\n]+|\0[^\0]*\0)")

# Text, and whether it is quoted. None ends a word.
Piece = tuple[str, bool] | None


def unknown(what: str) -> str:
    return f"\0{' '.join(what.replace(chr(0), '').split())[:80]}\0"


def unknowns_in(text: str) -> list[str]:
    return _UNKNOWN.findall(text)


def calculated(left: str, sign: str, right: str) -> str | None:
    if is_integer(left) and is_integer(right) and sign in ARITHMETIC and not (sign in "/%" and right == "0"):
        return str(ARITHMETIC[sign](int(left), int(right)))
    return None


class Expander(ABC):
    def __init__(self) -> None:
        self.unset_is_empty = False  # in a test, where that is how a script asks whether a variable is set
        self._characters = 0

    @abstractmethod
    def value_of(self, name: str) -> list[str] | None:
        """An array's items, or a plain variable's one."""

    @abstractmethod
    def assign(self, name: str, items: list[str]) -> None: ...

    @abstractmethod
    def output_of(self, substitution: Node) -> str: ...

    @abstractmethod
    def files_matching(self, pattern: str) -> list[str]: ...

    def text(self, *nodes: Node) -> str:
        """Without splitting, as in an assignment."""
        return "".join(piece[0] if piece else " " for node in nodes for piece in self._pieces(node, quoted=True))

    def words(self, nodes: Iterable[Node]) -> list[str]:
        pieces: list[Piece] = []
        end = 0
        for node in nodes:
            if node.start_byte != end:  # the grammar may give one word as two nodes that touch
                pieces.append(None)
            pieces += self._pieces(node, quoted=False)
            end = node.end_byte
        words: list[str] = []
        pending: list[tuple[str, bool]] = []
        for piece in [*pieces, None]:
            if piece:
                pending.append(piece)
            elif pending:
                word = "".join(text for text, _ in pending)
                is_pattern = any(not quoted and re.search(r"[*?]", text) for text, quoted in pending)
                words += (is_pattern and "\0" not in word and self.files_matching(word)) or [word]
                pending = []
        return words

    def _pieces(self, node: Node, quoted: bool) -> list[Piece]:
        written = text_of(node)
        match node.type:
            case "concatenation" | "command_name":
                return [piece for child in node.children for piece in self._pieces(child, quoted)]
            case "raw_string":
                return [(written[1:-1], True)]
            case "ansi_c_string":
                escaped = written[2:-1].encode("latin-1", "backslashreplace")
                return [(escaped.decode("unicode_escape", "replace").partition("\0")[0], True)]
            case "string":
                return self._string(node)
            case "simple_expansion" | "expansion":
                return self._expansion(node, quoted)
            case "command_substitution":
                return self._split([self.output_of(node)], quoted)
            case "arithmetic_expansion":
                return [(self._number(node) or unknown(written), True)]
            case "process_substitution" | "brace_expression":
                return [(unknown(written), True)]
        before = node.prev_sibling if node.parent and node.parent.type == "concatenation" else None
        if re.match("~(/|$)", written) and not before:
            written = (self.value_of("HOME") or ["~"])[0] + written[1:]
        literal = re.sub(r"\\(.)", r"\1", written, flags=re.DOTALL)
        return [(literal, True)] if literal != written else self._split([literal], quoted)

    def _string(self, node: Node) -> list[Piece]:
        """The text between expansions is taken from the source, since the tree leaves out its blanks."""
        source, done = node.text or b"", 1
        pieces: list[Piece] = []

        def add_text(end: int) -> None:
            if end > done:
                pieces.append((re.sub(r'\\([$`"\\])', r"\1", decoded(source[done:end])), True))

        for child in node.named_children:
            if child.type != "string_content":
                add_text(child.end_byte - node.start_byte - len((child.text or b"").lstrip()))
                pieces += self._pieces(child, quoted=True)
                done = child.end_byte - node.start_byte
        add_text(len(source) - 1)
        return pieces or ([] if "@" in text_of(node) else [("", True)])

    def _split(self, items: list[str], quoted: bool) -> list[Piece]:
        self._characters += sum(map(len, items)) + 10 * len(items)
        if self._characters > MOST_CHARACTERS:
            raise InspectorError(f"Its words grow past {MOST_CHARACTERS:,} characters. Keep only the training command.")
        pieces: list[Piece] = []
        for item in items:
            parts = [] if quoted else filter(None, _BLANKS_OR_UNKNOWN.split(item))
            pieces += [(item, True)] if quoted else [None if part.isspace() else (part, False) for part in parts]
            pieces.append(None)
        return pieces[:-1]

    def _expansion(self, node: Node, quoted: bool) -> list[Piece]:
        written = text_of(node).strip()
        subject, *rest = node.children[1:] if node.type == "simple_expansion" else node.children[1:-1] or [node]
        if not subject.is_named:  # such as ${#A} and ${!A}
            return [(unknown(written), True)]
        name, items = self._items(subject)
        sign, operands = (rest[0].type, rest[1:]) if rest else ("", [])
        is_set = items is not None and (any(items) or not sign.startswith(":"))
        if sign in (":+", "+") and not is_set:
            return []
        if sign in (":=", "=") and not is_set:
            self.assign(name, items := [self.text(*operands)])
        elif sign in (":+", "+") or (sign in (":-", "-") and not is_set):
            return [piece for operand in operands for piece in self._pieces(operand, quoted)]
        if items is None:
            return [] if self.unset_is_empty else [(unknown(f"${name}"), True)]
        if sign.lstrip(":") not in ("-", "=", "?") and sign:
            edited = [self._edited(item, sign, operands) for item in items]
            items = [unknown(written) if item is None else item for item in edited]
        return self._split(items, quoted)

    def _items(self, subject: Node) -> tuple[str, list[str] | None]:
        name, index = text_of(subject), "0"
        if subject.type == "subscript":
            name, position = text_of(subject.children[0]), subject.children[2]
            index = self._number(position) or text_of(position)
        elif name in ("@", "*"):
            name, index = "@", name
        items = self.value_of(name)
        if items is None or index == "@":
            return name, items
        if index == "*":
            return name, [" ".join(items)]
        return name, items[int(index) :][:1] if is_integer(index) else [unknown(text_of(subject))]

    def _edited(self, value: str, sign: str, operands: list[Node]) -> str | None:
        """The forms that scripts use on paths and names."""
        if "\0" in value:
            return value
        if sign in (",,", "^^") and not operands:
            return value.lower() if sign == ",," else value.upper()
        cut = next((at for at, operand in enumerate(operands) if operand.type == "/"), len(operands))
        pattern = self.text(*operands[:cut])
        if re.search("[\0$'\"]", pattern) or max(len(value), len(pattern)) > LONGEST_TRIMMED:
            return None
        if sign in ("/", "//") and pattern and not re.search(r"[*?[]", pattern):
            return value.replace(pattern, self.text(*operands[cut + 1 :])[:LONGEST_TRIMMED], 1 if sign == "/" else -1)
        cuts = range(len(value) + 1) if sign in ("#", "%%") else range(len(value), -1, -1)
        if sign in ("#", "##"):
            return next((value[at:] for at in cuts if fnmatchcase(value[:at], pattern)), value)
        if sign in ("%", "%%"):
            return next((value[:at] for at in cuts if fnmatchcase(value[at:], pattern)), value)
        return None

    def _number(self, node: Node) -> str | None:
        if node.type in ("arithmetic_expansion", "parenthesized_expression"):
            return self._number(parts[0]) if len(parts := parts_of(node)) == 1 else None
        if node.type == "binary_expression":
            left, sign, right = node.children[0], node.children[1], node.children[-1]
            return calculated(self._number(left) or "", sign.type, self._number(right) or "")
        text = self.text(node)
        if text.isidentifier():
            text = "".join(self.value_of(text) or [])
        return text if is_integer(text) else None
