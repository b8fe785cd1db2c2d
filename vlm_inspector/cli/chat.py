import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from vlm_inspector.cli import flags
from vlm_inspector.cli.arguments import AsJson, MediaRoot, RowNumber, Settings, parse_settings, print_json
from vlm_inspector.cli.models import Device, Dtype, EngineName, ModelName, Yes, note, open_model
from vlm_inspector.errors import InspectorError
from vlm_inspector.render.text import printable

if TYPE_CHECKING:
    from vlm_inspector.inference import Reply


def command(
    file: Annotated[str | None, flags.Argument(metavar="[FILE]", help="A dataset, to ask about one row.")] = None,
    row: RowNumber = None,
    image: Annotated[list[Path] | None, flags.Option(metavar="PATH", help="An image, in place of FILE.")] = None,
    video: Annotated[list[Path] | None, flags.Option(metavar="PATH", help="A video, in place of FILE.")] = None,
    ask: Annotated[list[str] | None, flags.Option(metavar="TEXT", help="A question. Repeat it to follow up.")] = None,
    model: ModelName = None,
    engine: EngineName = "torch",
    device: Device = None,
    dtype: Dtype = None,
    max_new_tokens: int = 256,
    temperature: Annotated[float, flags.Option(help="0 takes the likeliest token.")] = 0.0,
    top_p: float = 1.0,
    seed: int | None = None,
    settings: Settings = None,
    media_root: MediaRoot = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Ask a model about a row, an image or a video.

    Without --ask, it answers the row's own last question, or reads one question a line. In a terminal it then waits
    for more.
    """
    import msgspec

    from vlm_inspector import inference
    from vlm_inspector.inputs import open_data
    from vlm_inspector.pipeline import SCHEMA

    if file and (image or video):
        raise InspectorError("Give either FILE, or --image and --video.")
    options = parse_settings(settings)
    sampling = inference.Sampling(max_new_tokens=max_new_tokens, temperature=temperature, top_p=top_p, seed=seed)
    dataset = open_data(file, None, media_root) if file else None
    sample = inference.sample_about(image or [], video or []) if dataset is None else dataset.sample(row or 0)
    if ask:
        sample = inference.media_only(sample)
    answers = []
    with open_model(model, engine, device, dtype, yes) as loaded:
        loaded.prefetch(sample, options)
        for question in ask or _questions(has_its_own=dataset is not None):
            sample = inference.unanswered(sample) if question is None else inference.with_question(sample, question)
            if as_json:
                reply = loaded.answer(sample, sampling, options)
            else:
                reply = _streamed(loaded.chat(sample, sampling, options))
            answers.append({"question": sample.turns[-1].text, **msgspec.to_builtins(reply)})
            sample = inference.with_answer(sample, reply.text)
        if as_json:
            print_json({"schema": SCHEMA, "model": loaded.name, "engine": engine, "answers": answers})


def _questions(has_its_own: bool) -> Iterator[str | None]:
    if has_its_own:
        yield None
        if not sys.stdin.isatty():
            return
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _streamed(replies: "Iterator[Reply]") -> "Reply":
    shown = 0
    for reply in replies:
        print(printable(reply.text[shown:].expandtabs(4), keep_lines=True), end="", flush=True)
        shown = len(reply.text)
    print(flush=True)
    note(reply.summary)
    return reply
