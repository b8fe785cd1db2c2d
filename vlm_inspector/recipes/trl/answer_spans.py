"""Which characters `assistant_only_loss` trains on.

TRL swaps the chat templates that it knows for copies in which the answers are tagged. Here those templates are known
by digest, and an answer is found from its header and closing.
"""

import re
from enum import Enum, auto
from hashlib import sha256

from vlm_inspector.encoding import Stretch
from vlm_inspector.recipes.trl.template import Rendered


class Tagging(Enum):
    OWN = auto()  # the template has {% generation %} tags
    THROUGH_CLOSING = auto()  # TRL's copy tags each answer from after its header to the end of its closing
    THROUGH_STOP = auto()  # likewise, without the white space after the stop token
    REWRITTEN = auto()  # TRL's copy gives another text, or tags it in another way
    NONE = auto()  # TRL raises

    def spans(self, rendered: Rendered) -> list[Stretch]:
        if self is Tagging.THROUGH_STOP:
            return [(start, start + len(rendered.text[start:stop].rstrip())) for start, stop in rendered.answers]
        return rendered.marked if self is Tagging.OWN else rendered.answers


_KNOWN = {
    Tagging.THROUGH_CLOSING: "af80b984",
    Tagging.THROUGH_STOP: "",
    Tagging.REWRITTEN: "",
}


def digest(template: str) -> str:
    return sha256(template.removesuffix("\n").encode()).hexdigest()[:8]


def tagging_of(template: str) -> Tagging:
    wanted = digest(template)
    known = next((tagging for tagging, digests in _KNOWN.items() if wanted in digests.split()), None)
    return known or (Tagging.OWN if re.search(r"\{%-?\s*generation\s*-?%\}", template) else Tagging.NONE)
