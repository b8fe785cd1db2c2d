"""How chat templates mark their turns."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from vlm_inspector.sample import ASSISTANT, SYSTEM, USER

_ROLES = {"model": ASSISTANT, "ai": ASSISTANT, "gpt": ASSISTANT, "/inst": ASSISTANT, "human": USER, "用户": USER}
_ROLES |= {"inst": USER, "system_prompt": SYSTEM, "developer": SYSTEM}
_ROLES |= dict.fromkeys(("tool", "ipython", "observation", "function"), USER)  # they are read, never written
_PROBES = "Aq1z", "Ba2z", "Cq3z", "Da4z"


class Template(Struct, frozen=True):
    name: str
    header: re.Pattern[bytes]  # its one group that matches is the role
    ends: tuple[bytes, ...]  # what closes a turn
    is_plain: bool = False  # its headers are words that a text may hold too

    def role(self, header: re.Match[bytes]) -> str:
        word = header.lastgroup or header[1].decode(errors="replace")
        return _ROLES.get(word.lower(), word.lower())


def _template(name: str, header: str, *ends: str, is_plain: bool = False) -> Template:
    return Template(name, re.compile(header.encode()), tuple(end.encode() for end in ends), is_plain)


TEMPLATES = (
    _template("ChatML", r"<\|im_start\|> ?(\w+)(?: ?\n| |<\|im_sep\|>|\Z)", "<|im_end|>"),
    _template("Llama 3", r"<\|start_header_id\|>(\w+)<\|end_header_id\|>\n{0,2}", "<|eot_id|>", "<|eom_id|>"),
    _template("Llama 4", r"<\|header_start\|>(\w+)<\|header_end\|>\n{0,2}", "<|eot|>", "<|eom|>"),
    _template("Gemma", r"<start_of_turn> ?(\w+)\n?", "<end_of_turn>"),
    _template("Phi", r"<\|(system|user|assistant)\|>\n?", "<|end|>"),
    _template(
        "SmolVLM",
        r"(?:\A|(?<=<\|im_start\|>)|(?<=<s>)|(?<=<\|begin_of_text\|>)"
        r"|(?<=<end_of_utterance>\n)|(?<=<end_of_utterance> \n)) ?(System|User|Assistant):",
        "<end_of_utterance>",
    ),
    _template("Vicuna", r"\b(USER|ASSISTANT):", "</s>", is_plain=True),
    _template("[INST]", r"\[(/?INST|SYSTEM_PROMPT)\]", "</s>", "[/SYSTEM_PROMPT]", is_plain=True),
    _template("MiniCPM", r"<(用户|AI)>", "</s>"),
    _template("DeepSeek", r"<(?:\||｜)(User|Assistant)(?:\||｜)>:?", "<｜end▁of▁sentence｜>"),
)


def recognised(text: bytes, own: Sequence[Template] = ()) -> Template | None:
    """The template whose header comes first: a later one may be quoted in a turn."""
    found = [(match.start(), template) for template in TEMPLATES if (match := template.header.search(text))]
    # A bare "User:" opens other templates than SmolVLM's too, and the tokenizer knows its own best.
    found = [pair for pair in found if not own or pair[1].name != "SmolVLM" or pair[1].ends[0] in text]
    found += [(match.end(), template) for template in own if (match := template.header.search(text))]
    return min(found, key=lambda pair: pair[0])[1] if found else None


def own_template(tokenizer: Any, added: Sequence[str]) -> Iterator[Template]:
    """The markers that a transformers tokenizer's own chat template puts around two rounds, if it has one."""
    turns = [{"role": (USER, ASSISTANT)[at % 2], "content": text} for at, text in enumerate(_PROBES)]
    parts = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
    for messages in (turns, parts):
        try:
            text = tokenizer.apply_chat_template(messages, tokenize=False)
        except Exception:  # it has no template, or one that refuses this form; a template may raise anything
            continue
        if len(gaps := re.split("|".join(_PROBES), text)) != len(_PROBES) + 1:
            continue
        stop = max((token for token in added if gaps[4].lstrip().startswith(token)), key=len, default="")
        user, assistant = (re.escape(gap.lstrip().removeprefix(stop).strip()) for gap in gaps[2:4])
        if user and assistant:
            header = rf"(?P<{USER}>{user}\n*)|(?P<{ASSISTANT}>{assistant}\n*)"
            yield _template("the tokenizer's own", header, *filter(None, [stop]), is_plain=True)
            return
