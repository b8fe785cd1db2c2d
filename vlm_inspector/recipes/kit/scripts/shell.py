"""Follows a script's variables, folder and branches, and lists the commands that it would start."""

import operator
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from tree_sitter import Node

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.kit.scripts.surroundings import Surroundings
from vlm_inspector.recipes.kit.scripts.syntax import parts_of, statements, text_of
from vlm_inspector.recipes.kit.scripts.words import Expander, calculated, is_integer, unknown

MOST_STEPS, MOST_VARIABLES = 10_000, 1_000
_SETS_UP_PYTHON = re.compile(r"conda|mamba|activate|bashrc|profile|set_env\.sh").search
_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@dataclass
class Command:
    words: list[str]
    environment: dict[str, str]  # what the script exports to it
    folder: Path | None  # if the script has changed to one
    unexported: list[str]
    unset: list[str]


@dataclass
class _State:
    variables: dict[str, list[str] | None] = field(default_factory=dict)  # None after `unset`
    exported: set[str] = field(default_factory=set)
    folder: Path | None = None

    def copy(self) -> "_State":
        return replace(self, variables=dict(self.variables), exported=set(self.exported))


class Shell(Expander):
    def __init__(self, settings: Surroundings) -> None:
        super().__init__()
        self.commands: list[Command] = []
        self.inherited: set[str] = set()  # variables that came from this process's environment
        self._settings, self._state = settings, _State()
        self._outer = settings.outer_environment
        self._functions: dict[str, Node] = {}
        self._arguments, self._file = list[str](), settings.path
        self._used: set[str] = set()
        self._exports_all, self._steps = False, 0

    def follow_file(self, path: Path) -> None:
        script = self._settings.content_of(path).decode("utf-8-sig", "replace")
        if "\0" in script:
            raise InspectorError(f"{path.name} is not text in UTF-8, which is what a shell reads. Save it so.")
        outer, self._file = self._file, path
        self._follow(statements(re.sub("\r\n?", "\n", script)))
        self._file = outer

    def value_of(self, name: str) -> list[str] | None:
        self._used.add(name)
        if name in self._state.variables:
            return self._state.variables[name]
        if is_integer(name) and name != "0":
            return self._arguments[int(name) - 1 : int(name)] or None
        own = {"0": self._settings.path, "BASH_SOURCE": self._file, "PWD": self._folder, "#": len(self._arguments)}
        if name in own or name == "@":
            return self._arguments if name == "@" else [str(own[name])]
        if name in self._outer:
            self.inherited.add(name)
            return [self._outer[name]]
        return None

    def assign(self, name: str, items: list[str]) -> None:
        self._state.variables[name] = items
        if self._exports_all or name in self._outer:
            self._state.exported.add(name)

    def files_matching(self, pattern: str) -> list[str]:
        return self._settings.files_matching(pattern, self._state.folder)

    def output_of(self, substitution: Node) -> str:
        """Of the few commands that only work on their arguments."""
        before, self._state = self._state, self._state.copy()
        last = substitution
        while last.type in ("command_substitution", "list", "redirected_statement") and parts_of(last):
            *earlier, last = parts_of(last)[: 1 if last.type == "redirected_statement" else None]
            for statement in earlier:
                self._follow(statement)
        output: str | None = None
        match self.words(parts_of(last)) if last.type == "command" else []:
            case ["pwd", *_]:
                output = str(self._folder)
            case ["dirname", *_, path] if "\0" not in path:
                output = os.path.dirname(path.rstrip("/")) or "."
            case ["basename", path, *suffix] if "\0" not in path and not path.startswith("-"):
                output = os.path.basename(path.rstrip("/")).removesuffix("".join(suffix))
            case ["realpath" | "readlink", *_, path] if "\0" not in path:
                output = os.path.normpath(self._folder / path)
            case ["which", name] | ["command", "-v", name]:
                output = name
            case ["echo", *words] if not "".join(words).startswith("-"):
                output = " ".join(words)
            case ["expr", output, *rest] if len({sign in "+-" for sign in rest[::2]}) == 1:
                for sign, number in zip(rest[::2], rest[1::2], strict=False):
                    output = calculated(output or "", sign, number)
        self._state = before
        return unknown(text_of(substitution)) if output is None else output

    @property
    def _folder(self) -> Path:
        return self._state.folder or self._settings.working_folders(None)[0]

    def _follow(self, node: Node) -> bool | None:
        """Whether the statement succeeds, where that can be told."""
        self._steps += 1
        if self._steps > MOST_STEPS or len(self._state.variables) > MOST_VARIABLES:
            most = f"{MOST_STEPS:,} steps or {MOST_VARIABLES:,} variables"
            raise InspectorError(f"It has more than {most}. Keep only the training command.")
        parts = parts_of(node)
        match node.type:
            case "command":
                return self._command(node)
            case "test_command":
                self.unset_is_empty = True
                holds = self._holds(parts[0]) if len(parts) == 1 else None
                self.unset_is_empty = False
                return holds
            case "negated_command":
                return _negated(self._follow(parts[0]))
            case "redirected_statement":
                return self._follow(parts[0])
            case "list":
                return self._list(parts[0], any(child.type == "&&" for child in node.children), parts[-1])
            case "variable_assignment":
                self._assignment(node)
                return True
            case "declaration_command":
                self._declaration(node)
                return True
            case "unset_command":
                self._state.variables |= dict.fromkeys(self.words(parts))
            case "function_definition":
                self._functions[text_of(parts[0])] = node.child_by_field_name("body") or parts[-1]
            case "if_statement":
                self._if(node, [part for part in parts if part.type in ("elif_clause", "else_clause")])
            case "case_statement":
                self._case(parts[0], parts[1:])
            case "for_statement":
                for value in self.words(node.children_by_field_name("value")):
                    self.assign(text_of(parts[0]), [value])
                    self._follow(parts[-1])
            case "while_statement" | "c_style_for_statement":
                if not re.search(r"\$\{?[#1]|getopts", text_of(parts[0])):  # that loop reads arguments, and has none
                    self._either(node, partial(self._follow, parts[-1]), lambda: None)
            case "subshell" | "pipeline":
                for apart in [parts] if node.type == "subshell" else [[part] for part in parts]:
                    before, self._state = self._state, self._state.copy()
                    self._follow_all(apart)
                    self._state = before
            case "program" | "compound_statement" | "do_group" | "variable_assignments":
                return self._follow_all(parts)
        return None

    def _follow_all(self, nodes: Sequence[Node]) -> bool | None:
        succeeds = None
        for node in nodes:
            if node.type == "command" and text_of(node.children[0]) in ("exit", "return"):
                break
            succeeds = self._follow(node)
        return succeeds

    def _either(self, node: Node, one: Callable[[], object], other: Callable[[], object]) -> None:
        """Follow both ways of a choice that cannot be told. A variable on which they differ becomes unknown."""
        start = self._state.copy()
        one()
        first, self._state = self._state, start
        other()
        for name in first.variables.keys() | self._state.variables.keys():
            if first.variables.get(name) != self._state.variables.get(name):
                self.assign(name, [unknown(f"${name}, which depends on `{text_of(node).splitlines()[0][:40]}`")])
        self._state.exported |= first.exported
        self._state.folder = self._state.folder if first.folder == self._state.folder else None

    def _choose(self, node: Node, holds: bool | None, then: Callable[[], object], other: Callable[[], object]) -> None:
        if holds is None:
            self._either(node, then, other)
        else:
            (then if holds else other)()

    def _list(self, left: Node, is_and: bool, right: Node) -> bool | None:
        succeeds = self._follow(left)
        if succeeds is None and left.type == "command" and is_and:  # a step on the way, such as mkdir
            succeeds = True
        if succeeds is None:
            self._either(left, partial(self._follow, right), lambda: None)
            return None
        return self._follow(right) if succeeds == is_and else succeeds

    def _if(self, node: Node, later: list[Node]) -> None:
        own = [part for part in parts_of(node) if part not in later]
        then = next((child.start_byte for child in node.children if child.type == "then"), 0)
        self._choose(
            node,
            self._follow_all([part for part in own if part.start_byte < then]) if then else True,
            partial(self._follow_all, [part for part in own if part.start_byte > then]),
            lambda: self._if(later[0], later[1:]) if later else None,
        )

    def _case(self, subject: Node, items: list[Node]) -> None:
        if items:
            value, patterns = self.text(subject), items[0].children_by_field_name("value")
            texts = [self.text(pattern) for pattern in patterns]
            self._choose(
                subject,
                None if "\0" in value and "*" not in texts else any(fnmatchcase(value, text) for text in texts),
                partial(self._follow_all, [part for part in parts_of(items[0]) if part not in patterns]),
                partial(self._case, subject, items[1:]),
            )

    def _holds(self, test: Node) -> bool | None:
        parts = test.children
        if test.type == "unary_expression":
            if parts[0].type == "!":
                return _negated(self._holds(parts[1]))
            filled = self._holds(parts[1])
            return {"-n": filled, "-z": _negated(filled)}.get(text_of(parts[0]))
        if test.type != "binary_expression":
            return None if "\0" in (text := self.text(test)) or test.type.endswith("_expression") else bool(text)
        sign = text_of(parts[1])
        if sign in ("&&", "-a", "||", "-o"):
            sides, decisive = (self._holds(parts[0]), self._holds(parts[-1])), sign in ("||", "-o")
            return decisive if decisive in sides else None if None in sides else not decisive
        left, right = self.text(parts[0]), self.text(*parts[2:])
        if "\0" in left + right or any(part.type.endswith("_expression") for part in parts):
            return None
        if sign in ("=", "==", "!="):
            return (left == right or fnmatchcase(left, right)) == (sign != "!=")
        comparable = sign in _COMPARISONS and is_integer(left) and is_integer(right)
        return bool(_COMPARISONS[sign](int(left), int(right))) if comparable else None

    def _assignment(self, node: Node) -> str:
        target, sign, *value = node.children
        name = text_of(target).partition("[")[0]
        is_array = bool(value) and value[0].type == "array"
        items = self.words(parts_of(value[0])) if is_array else [self.text(*value)]
        if target.type == "subscript":
            items = [unknown(text_of(target))]
        elif sign.type == "+=":
            before = self.value_of(name) or []
            items = before + items if is_array else ["".join(before[:1] + items), *before[1:]]
        self.assign(name, items)
        return name

    def _declaration(self, node: Node) -> None:
        names = []
        for part in parts_of(node):
            names += [self._assignment(part)] if part.type == "variable_assignment" else self._named([part])
        if node.children[0].type == "export" or "-x" in names:
            self._state.exported |= set(names)

    def _named(self, nodes: list[Node]) -> list[str]:
        """Names, with those of quoted assignments, as in `export "A=1"`."""
        pairs = [word.partition("=") for word in self.words(nodes)]
        for name, sign, value in pairs:
            if sign:
                self.assign(name, [value])
        return [name for name, _, _ in pairs]

    def _command(self, node: Node) -> bool | None:
        assignments = [part for part in parts_of(node) if part.type == "variable_assignment"]
        plain = [part for part in parts_of(node) if part not in assignments and not part.type.endswith("_redirect")]
        words = self.words([*plain, *_words_after_redirects(node)])
        match words:
            case ["true" | ":" | "false" as name, *_]:
                return name != "false"
            case ["cd" | "pushd", *_, folder]:
                self._change_folder(folder)
                return True
            case ["source" | ".", name, *_]:
                self._source(name)
                return True
            case ["set", *flags]:
                for flag in flags:
                    self._exports_all = flag[0] != "+" if re.match(r"[-+]\w*a|allexport", flag) else self._exports_all
                return True
        before = self._state.copy()
        names = [self._assignment(part) for part in assignments]
        self._state.exported |= set(names)
        self._start(words)
        self._state.exported -= set(names) - before.exported
        for name in names:
            self._state.variables.pop(name, None)
        self._state.variables |= {name: before.variables[name] for name in names if name in before.variables}
        return None

    def _start(self, words: list[str]) -> None:
        match words:
            case ["eval", *_] | [*_, "bash" | "sh", "-c" | "-lc", _] if "\0" not in "".join(words):
                self._follow(statements(" ".join(words[1:] if words[0] == "eval" else words[-1:])))
            case [name, *arguments] if name in self._functions:
                outer, self._arguments = self._arguments, arguments
                self._follow(self._functions[name])
                self._arguments = outer
            case [_, *_]:
                variables, exported = self._state.variables, self._state.exported
                environment = {name: items[0] for name, items in variables.items() if items and name in exported}
                unexported = [name for name in variables if name not in exported and name not in self._used]
                unset = [name for name, items in variables.items() if items is None]
                self.commands.append(Command(words, environment, self._state.folder, unexported, unset))

    def _change_folder(self, name: str) -> None:
        self._state.folder = None if "\0" in name else self._settings.find(name, self._state.folder)
        if not self._state.folder:
            shown = name.replace("\0", "")
            self._settings.notes.append(f"The script changes to {shown}, which was not found, so that is left out.")

    def _source(self, name: str) -> None:
        if _SETS_UP_PYTHON(name):
            return
        if path := "\0" not in name and self._settings.find(name, self._state.folder):
            self.follow_file(path)
        else:
            shown = name.replace("\0", "")
            self._settings.notes.append(f"{shown} was not found, so any variable that it exports is left out.")


def _negated(holds: bool | None) -> bool | None:
    return None if holds is None else not holds


def _words_after_redirects(command: Node) -> list[Node]:
    """In `a > log --b`, the grammar gives --b to the redirect."""
    node = command
    while node.parent and node.parent.type in ("list", "pipeline") and not node.next_named_sibling:
        node = node.parent
    redirects = parts_of(node.parent)[1:] if node.parent and node.parent.type == "redirected_statement" else []
    return [word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]]
