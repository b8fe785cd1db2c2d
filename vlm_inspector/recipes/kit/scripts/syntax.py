"""A script's syntax tree, from tree-sitter's Bash grammar."""

import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from vlm_inspector.errors import InspectorError

_BASH = Language(tree_sitter_bash.language())
_VERBATIM = ("raw_string", "ansi_c_string", "comment", "heredoc_body")
_COMMENT_IN_BACKTICKS = re.compile(rb"`#[^`\n]*`")
_ESCAPE_OR_VARIABLE = re.compile(rb"\\(?:.|\Z)|\$\$|\$([A-Za-z_]\w*|\d)", re.DOTALL)
_ESCAPED_BLANK = "\\\ue020".encode()  # a character for private use
_SPELLINGS = {b"\\\n": b"", b"\\": b"", b"\\ ": _ESCAPED_BLANK}
_REST_OF_LINE_IS_EMPTY = re.compile(rb"[ \t]*[#\n]")


def statements(script: str) -> Node:
    """Some forms are respelled first. The grammar splits `$A/$B-c`, continued words and escaped blanks, and it joins
    `A=1 B=2` to the next line.
    """
    source = _COMMENT_IN_BACKTICKS.sub(b"", script.encode())
    root = _parsed(_with_assignments_ended(_respelled(source) + b"\n"))
    if root.has_error:
        fault = next((node for node in _nodes(root) if node.is_error or node.is_missing), root)
        near = text_of(fault.parent if fault.is_missing and fault.parent else fault)
        raise InspectorError(f"It cannot be read as Bash near {near[:60]!r}. Check it with bash -n.")
    return root


def text_of(node: Node) -> str:
    return decoded(node.text or b"")


def decoded(source: bytes) -> str:
    return source.replace(_ESCAPED_BLANK, b"\\ ").decode()


def parts_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _parsed(source: bytes) -> Node:
    return Parser(_BASH).parse(source).root_node


def _nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if node.type not in _VERBATIM:
            waiting += reversed(node.children)


def _respelled(source: bytes) -> bytes:
    def plain(match: re.Match[bytes]) -> bytes:
        return b"${%s}" % match[1] if match[1] else _SPELLINGS.get(match[0], match[0])

    pieces, done = [], 0
    for node in _nodes(_parsed(source)):
        if node.type in _VERBATIM:
            pieces += [_ESCAPE_OR_VARIABLE.sub(plain, source[done : node.start_byte]), node.text or b""]
            done = node.end_byte
    return b"".join([*pieces, _ESCAPE_OR_VARIABLE.sub(plain, source[done:])])


def _with_assignments_ended(source: bytes) -> bytes:
    ends = [
        node.end_byte
        for node in _nodes(_parsed(source))
        if node.type == "variable_assignment" and _REST_OF_LINE_IS_EMPTY.match(source, node.end_byte)
    ]
    cuts = [0, *sorted(ends), len(source)]
    return b";".join(source[start:end] for start, end in pairwise(cuts))
