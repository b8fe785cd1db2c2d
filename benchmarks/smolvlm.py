"""The default model for a CPU, beside plain transformers on the same weights and photo."""

import sys
import time
from collections.abc import Callable

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.timing import report, whole_command
from vlm_inspector import load_model
from vlm_inspector.examples import ASSETS
from vlm_inspector.inference import Sampling, sample_about, with_answer, with_question
from vlm_inspector.inference.catalog import SMOLVLM

OURS, PLAIN = "VLM Inspector", "transformers"
PICTURE = str(ASSETS / "chart.png")
TURNS = ("Describe this chart.", "It shows bike rides in each month.", "Which month leads?")


def seconds(work: Callable[[], object]) -> float:
    """Once, since a second run would be served from memory."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    processor = AutoProcessor.from_pretrained(SMOLVLM)
    plain = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)

    def inputs(count: int) -> dict:
        roles = ("user", "assistant", "user")[:count]
        chat = [{"role": role, "content": [{"type": "text", "text": TURNS[at]}]} for at, role in enumerate(roles)]
        chat[0]["content"].insert(0, {"type": "image", "path": PICTURE})
        return processor.apply_chat_template(
            chat, add_generation_prompt=count != 2, tokenize=True, return_dict=True, return_tensors="pt"
        )

    with load_model(SMOLVLM, device="cpu") as model, torch.inference_mode():
        asked, one = with_question(sample_about([PICTURE]), TURNS[0]), Sampling(max_new_tokens=1)
        answered = with_answer(asked, TURNS[1])
        steps = {
            "From the file to the first token": (
                lambda: model.answer(asked, one),
                lambda: plain.generate(**inputs(1), max_new_tokens=1),
            ),
            "A follow-up question, to its first token": (
                lambda: model.answer(with_question(answered, TURNS[2]), one),
                lambda: plain.generate(**inputs(3), max_new_tokens=1),
            ),
            "The loss of each token, after that chat": (lambda: model.score(answered), lambda: plain(**inputs(2))),
        }
        for title, (ours, theirs) in steps.items():
            report(title, {OURS: seconds(ours), PLAIN: seconds(theirs)}, OURS)
    flags = ["--model", SMOLVLM, "--device", "cpu", "--image", PICTURE, "--ask", TURNS[0], "--max-new-tokens", 1]
    command = whole_command([sys.executable, "-m", "vlm_inspector", "chat", *flags], [0])
    print(f"\nThe whole `chat` command, to its first token: {seconds(command):.1f} s")


if __name__ == "__main__":
    main()
