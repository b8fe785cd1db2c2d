"""Tokenizers, built in or the user's."""

from vlm_inspector.vocab.base import Vocabulary
from vlm_inspector.vocab.builtin import llama3_vocabulary, mistral_vocabulary, numbered, qwen_vocabulary
from vlm_inspector.vocab.checkpoint import load_vocabulary

__all__ = ["Vocabulary", "llama3_vocabulary", "load_vocabulary", "mistral_vocabulary", "numbered", "qwen_vocabulary"]
