"""The default model for a CPU, beside transformers on the same weights and picture. Both keep their key-value cache."""

import sys
import time
from collections.abc import Callable

import torch
from PIL import Image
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


class PlainChat:
    """It runs the picture once. A later step tokenizes and runs only the text that follows the first question."""

    def __init__(self) -> None:
        self.processor = AutoProcessor.from_pretrained(SMOLVLM)
        self.model = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)

    def prompt(self, turns: int) -> str:
        roles = ("user", "assistant", "user")[:turns]
        chat = [{"role": role, "content": [{"type": "text", "text": TURNS[at]}]} for at, role in enumerate(roles)]
        chat[0]["content"].insert(0, {"type": "image"})
        return self.processor.apply_chat_template(chat, add_generation_prompt=turns != 2)

    def start(self) -> None:
        inputs = self.processor(text=self.prompt(1), images=[Image.open(PICTURE)], return_tensors="pt")
        self.cache = self.model(**inputs, use_cache=True, logits_to_keep=1).past_key_values

    def go_on(self, turns: int) -> torch.Tensor:
        """The log-probabilities after each new token."""
        text = self.prompt(turns).removeprefix(self.prompt(1))
        ids = self.processor.tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        logits = self.model(input_ids=ids, past_key_values=self.cache).logits
        self.cache.crop(-ids.shape[1])
        return logits.log_softmax(-1)


def main() -> None:
    plain = PlainChat()
    with load_model(SMOLVLM, device="cpu") as model, torch.inference_mode():
        asked, one = with_question(sample_about([PICTURE]), TURNS[0]), Sampling(max_new_tokens=1)
        answered = with_answer(asked, TURNS[1])
        steps = {
            "From the file to the first token": (
                lambda: model.answer(asked, one),
                plain.start,
            ),
            "A follow-up question, to its first token": (
                lambda: model.answer(with_question(answered, TURNS[2]), one),
                lambda: plain.go_on(3),
            ),
            "The loss of each token, after that chat": (lambda: model.score(answered), lambda: plain.go_on(2)),
        }
        for title, (ours, theirs) in steps.items():
            report(title, {OURS: seconds(ours), PLAIN: seconds(theirs)}, OURS)
    flags = ["--model", SMOLVLM, "--device", "cpu", "--image", PICTURE, "--ask", TURNS[0], "--max-new-tokens", 1]
    command = whole_command([sys.executable, "-m", "vlm_inspector", "chat", *flags], [0])
    print(f"\nThe whole `chat` command, to its first token: {seconds(command):.1f} s")


if __name__ == "__main__":
    main()
