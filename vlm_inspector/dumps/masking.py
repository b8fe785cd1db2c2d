"""Says which mistake in a collator's masking code its labels point to."""

from vlm_inspector.encoding import Encoding, Intent
from vlm_inspector.findings import Finding

_TEMPLATE = "the masking code does not fit this chat template or tokenizer"
_EARLY = "the mask was made before the placeholders were expanded"
_TEMPLATE_FIX = "Use the checkpoint's chat template, and search for the answer's header as this tokenizer spells it."
_EARLY_FIX = "Make the labels from the ids that the processor returns, after it has expanded the placeholders."
SYMPTOMS = ("answer-unlabelled", "no-labels")
_HEADER_TOKENS = 4  # by which a mask may start before or after its answer


def explain_mask(encoding: Encoding, found: list[Finding], text_rows_are_labelled: bool) -> None:
    """Adds the likely cause to the findings of a row that is not cut."""
    symptoms = [finding for finding in found if finding.code in SYMPTOMS]
    answer = next((span.start for span in encoding.spans if span.intent is Intent.TRAIN), None)
    if not symptoms or answer is None:
        return
    growth = sum(run.count - 1 for run in encoding.runs if run.start < answer)
    if encoding.trained:
        early = answer - encoding.trained[0][0]
        if early <= _HEADER_TOKENS or not growth or abs(early - growth) > _HEADER_TOKENS:
            return
        cause, fix = f"The labels start {early:,} tokens early, so most likely {_EARLY}.", _EARLY_FIX
    elif not growth:
        cause, fix = f"The row is whole, so most likely {_TEMPLATE}.", _TEMPLATE_FIX
    elif text_rows_are_labelled:
        cause, fix = f"Rows without media have labels, so most likely {_EARLY}.", _EARLY_FIX
    else:
        cause, fix = f"The row is whole, so either {_TEMPLATE}, or {_EARLY}.", f"{_TEMPLATE_FIX} {_EARLY_FIX}"
    symptoms[0].message += f" {cause}"
    for finding in symptoms:
        finding.fix = fix
