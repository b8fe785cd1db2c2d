"""The checks' docstrings as help text. `python -m vlm_inspector.checks.manual` prints docs/findings.md."""

import sys
from textwrap import fill

from vlm_inspector.checks import CHECKS, FAMILIES, Check

PAGE_WIDTH = 120
INTRODUCTION = """\
# Findings

A finding has a stable code and a severity:

| Severity | Meaning |
|---|---|
| error | The trainer crashes or learns the wrong thing. The exit status is 1. |
| warning | Probably unwanted. |
| note | Worth knowing. |

A token is *labelled* when the loss scores its prediction. Masking or training that an option asks for is never a
fault, nor is a token that straddles the edge of an answer. Tokens that were cut count only under `truncated-*` and
`no-labels`. What a trainer does to every row is a *recipe finding*: it is said once, and counts for the exit status.

```sh
vlm-inspector explain no-labels                      # one entry of this page
vlm-inspector diagnose "tokens: 1200, features 1536" # the faults behind a trainer's message
vlm-inspector diagnose < train.log
```

`inspect` and `audit` take `--ignore CODE` and `--fail-on SEVERITY`. In JSON, a finding has `code`, `severity`,
`message` and, where they apply:

| Field | Meaning |
|---|---|
| `fix` | What to do, in the trainer's own option names |
| `remedies` | Changes of options that were tried on this row and remove the finding, as `--set` names them |
| `caused_by` | The code of its cause, which comes before it in the list |
| `turn`, `media` | Indices from 0. Messages count turns from 1 |
| `positions` | `[start, stop)` pairs of tokens in the uncut row |
| `rows` | For a batch, the rows that it concerns |

Each entry below is the docstring of a function in `vlm_inspector/checks/`. To add a check, add a function there and run
`python -m vlm_inspector.checks.manual > docs/findings.md`.
"""


def by_family() -> dict[str, list[Check]]:
    return {
        module.__doc__ or "": [check for check in CHECKS.values() if module.__name__.endswith(f".{check.family}")]
        for module in FAMILIES
    }


def paragraphs(check: Check, quote: str = '"') -> list[str]:
    seen = ", ".join(f"{quote}{fragment}{quote}" for fragment in check.seen)
    return [check.what, f"Fix: {check.fix}", *[f"In logs: {seen}"] * bool(seen)]


def page() -> str:
    blocks = [INTRODUCTION.rstrip()]
    for title, checks in by_family().items():
        blocks.append(f"## {title}")
        for check in checks:
            what, *rest = paragraphs(check, "`")
            texts = [f"**{check.severity.capitalize()}.** {what}", *rest]
            blocks += [f"### {check.code}", *(fill(text, PAGE_WIDTH, break_on_hyphens=False) for text in texts)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
