"""A checkpoint's transformers processor, loaded without any code of the checkpoint's own."""

from copy import deepcopy
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vlm_inspector.errors import InspectorError, how_to_install
from vlm_inspector.recipes.trl.images import Images
from vlm_inspector.recipes.trl.template import ChatTemplate
from vlm_inspector.vocab.checkpoint import TokenizersVocabulary

EXAMPLE = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Checkpoint:
    def __init__(self, name: str, processor: Any, tokenizer: Any) -> None:
        self.processor = processor
        self.tokenizer = tokenizer
        self.vocabulary = TokenizersVocabulary(tokenizer.name_or_path, deepcopy(tokenizer.backend_tokenizer))
        self.template = ChatTemplate(name, processor, processor.chat_template)
        self.images = Images(processor, self.template.image_token)
        self.pad_token: str = tokenizer.pad_token or tokenizer.eos_token
        # The processor counts these, and a row of TRL's never has such media.
        foreign = (getattr(processor, f"{kind}_token", None) for kind in ("video", "audio"))
        self.foreign_tokens = tuple({str(token) for token in foreign if token} - {self.template.image_token})
        control = (self.pad_token, *self.template.control_tokens, *self.images.control_tokens)
        self.control_tokens = tuple(dict.fromkeys(control))


@lru_cache(maxsize=4)
def load_checkpoint(model: str | None, tokenizer: str | None) -> Checkpoint:
    if not model:
        raise InspectorError(
            f"Set the trl recipe's option `model` to the Hub id or folder of your checkpoint, such as model={EXAMPLE}."
        )
    if not find_spec("transformers"):
        raise InspectorError(f"The trl recipe needs transformers. {how_to_install('model')}")
    from transformers import AutoProcessor, AutoTokenizer

    processor = _load(AutoProcessor, "processor", model)
    if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
        raise InspectorError(f"{model} has no processor for both images and text. Set `model` to a VLM's checkpoint.")
    chosen = _load(AutoTokenizer, "tokenizer", tokenizer) if tokenizer else processor.tokenizer
    if not hasattr(chosen, "backend_tokenizer"):
        raise InspectorError(f"The tokenizer of {tokenizer or model} gives no offsets: it needs a tokenizer.json.")
    for each in (processor.tokenizer, chosen):
        each.pad_token = each.pad_token or each.eos_token  # as SFTTrainer does
    return Checkpoint(model, processor, chosen)


def _load(auto_class: Any, what: str, name: str) -> Any:
    folder = Path(name).expanduser()
    try:
        return auto_class.from_pretrained(str(folder) if folder.is_dir() else name, trust_remote_code=False)
    except Exception as error:  # transformers and the Hub raise many kinds
        if "trust_remote_code" in str(error):
            raise InspectorError(
                f"The {what} of {name} needs the checkpoint's own code, which is never run. "
                "Use its transformers version, whose name often ends in -hf."
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise InspectorError(f"The {what} of {name} cannot be loaded: {reason}") from error
