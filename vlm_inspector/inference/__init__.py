"""Run a model on exactly the tokens that are shown. Importing this loads no torch."""

from vlm_inspector.inference.catalog import Offer, default_model, missing_packages, offer, on_zero_gpu
from vlm_inspector.inference.conversation import media_only, unanswered, with_answer, with_question
from vlm_inspector.inference.loading import ENGINES, SharedModel, load_model
from vlm_inspector.inference.model import Model, sample_about
from vlm_inspector.inference.results import Difference, Reply, Sampling, Score, TileEffect, TokenScore

__all__ = [
    "ENGINES",
    "Difference",
    "Model",
    "Offer",
    "Reply",
    "Sampling",
    "Score",
    "SharedModel",
    "TileEffect",
    "TokenScore",
    "default_model",
    "load_model",
    "media_only",
    "missing_packages",
    "offer",
    "on_zero_gpu",
    "sample_about",
    "unanswered",
    "with_answer",
    "with_question",
]
