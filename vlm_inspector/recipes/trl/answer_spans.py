"""Which characters `assistant_only_loss` trains on.

TRL swaps the chat templates that it knows for copies in which the answers are tagged. Here those templates are known
by digest, and an answer is found from its header and closing.
"""

import re
from enum import Enum, auto
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from vlm_inspector.encoding import Stretch
from vlm_inspector.errors import InspectorError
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
        return rendered.marked if self in TAGGED else rendered.answers


TAGGED = (Tagging.OWN, Tagging.REWRITTEN)
_KNOWN = {
    Tagging.THROUGH_CLOSING: (
        "013eed60 02b18e11 0d7e56ca 0dcc7340 2364b8e2 2f1b4d75 33204f1a 48ab0f7e 603a42db 6b9d4f09 6cd0e94d "
        "6fe86401 83000508 8d9e3a3c 9aeb7eac 9d879ef9 a0bc6f6f ad18adf3 af80b984 dbbb99fb"
    ),
    Tagging.THROUGH_STOP: ("2c17243a"),
    Tagging.REWRITTEN: (
        "01ee1742 040344d1 0a64db92 1701110c 1b836156 1d35a24a 273d8e0e 2b831237 36e3a42e 6a1015c4 781d1094 "
        "8b645fb3 94899c0f 9aa76abe 9d1a7ef7 9f227ebd a0006a72 a4aee8af a7dbce59 af16f654 c3cf9e34 d6bcdfaa "
        "dedbb4da e84f32a2"
    ),
}


def digest(template: str) -> str:
    return sha256(template.removesuffix("\n").encode()).hexdigest()[:8]


def tagging_of(template: str) -> Tagging:
    wanted = digest(template)
    known = next((tagging for tagging, digests in _KNOWN.items() if wanted in digests.split()), None)
    return known or (Tagging.OWN if re.search(r"\{%-?\s*generation\s*-?%\}", template) else Tagging.NONE)


def rewritten_template(name: str, processor: Any) -> str:
    """Only TRL has these copies."""
    if not find_spec("trl"):
        raise InspectorError(
            f"With assistant_only_loss, TRL rewrites the chat template of {name}. To see the result: pip install trl."
        )
    swap = import_module("trl.chat_template_utils").get_training_chat_template
    try:
        return str(swap(processor, require_prefix_preservation=False))
    except (TypeError, ValueError) as error:
        raise InspectorError(f"The installed TRL has no copy of the chat template of {name}: upgrade it.") from error
