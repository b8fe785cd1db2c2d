"""A trainer's log, as its exceptions and the rest of what it says."""

import re

from msgspec import Struct

LONGEST_LINE = 2_000
KEPT_FRAMES, CONTINUED_LINES, LONGEST_CHAIN = 4, 3, 10

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PREFIX = re.compile(r"(?:[\s|│>`]|\[(?:rank|default)\d+\]:|\(\w+ pid=\d+[^)]{0,40}\))*")
_FRAME = re.compile(r'File "?[^"]*"?, line \d+(?:, in \S+)?$')
_EXCEPTION = re.compile(
    r"(?<!except )\b(?:[A-Z]\w{0,60}(?:Error|Exception)|Exception|ArrowInvalid|StopIteration|KeyboardInterrupt)(?::|$)"
)
_CHAINED = ("During handling of the above", "The above exception was", "Original Traceback")
_NEW_RECORD = re.compile(r"[\[{\d]|[WEI]\d{4} |Traceback|.*(?:Warning:|WARNING|INFO|it/s|s/it)")


class Raised(Struct):
    title: str  # the line that names the exception, as it was printed
    message: str  # from here on in lower case, with single blanks
    frames: list[str]  # the innermost, each with its line of code
    is_survived: bool = False  # a step was logged after it


class Log(Struct):
    chains: list[list[Raised]]  # in each, an exception was raised while the one before it was handled
    said: list[str]  # every other line, without frames


def read_log(text: str) -> Log:
    log, frames = Log([], []), list[str]()
    after_frame = is_chained = False
    continued = 0
    for printed in _COLOUR.sub("", text).splitlines():
        printed = printed[:LONGEST_LINE]
        line = " ".join(_PREFIX.sub("", printed, count=1).split())
        if not line.strip("^~"):
            continue
        exception = _EXCEPTION.search(line)
        if is_frame := bool(_FRAME.match(line)):
            frames = [*frames[1 - KEPT_FRAMES :], line.lower()]
        elif line.startswith(_CHAINED):
            is_chained = True
        elif exception and not (after_frame and line.startswith("raise ")):
            raised = Raised(line, line.lower(), frames)
            earlier = log.chains.pop()[1 - LONGEST_CHAIN :] if is_chained and log.chains else []
            log.chains.append([*earlier, raised])
            frames, is_chained, continued = [], False, CONTINUED_LINES
        elif after_frame and (printed != printed.lstrip() or printed.startswith("[")):
            frames[-1] += f" {line.lower()}"
        else:
            log.said.append(line.lower())
            if log.chains and "'loss':" in line:
                log.chains[-1][-1].is_survived = True
            continued = 0 if frames or _NEW_RECORD.match(line) else continued
            if continued:
                log.chains[-1][-1].message += f" {line.lower()}"
                continued -= 1
        after_frame = is_frame
    return log
