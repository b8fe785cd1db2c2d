"""What the client must know of each trainer that has a driver."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from vlm_inspector.encoding import Intent
from vlm_inspector.recipes.kit.pairs import PREFERENCE_TASKS
from vlm_inspector.recipes.llamafactory import config as llamafactory
from vlm_inspector.recipes.ms_swift import config as ms_swift
from vlm_inspector.sample import ASSISTANT, TOOL_CALL, Remark, Turn, VideoDecoder


class Trainer(Struct, frozen=True):
    recipe: str  # the built-in one, which lends its name and its options
    title: str
    package: str  # as pip knows it
    commands: tuple[str, ...]
    driver: str  # its module in trainer_side
    video_decoder: VideoDecoder
    tasks: Mapping[str, str]  # those that its driver encodes, by the trainer's name for each
    intents: Callable[[Any, Sequence[Turn]], tuple[list[Intent], Intent]]  # of each turn, and of the template
    remarks: Callable[[Any], list[Remark]] = lambda options: []
    reads_any_row: bool = False  # its config need not describe a dataset's columns


def _intents(turns: Sequence[Turn], only_last: bool, everything: bool) -> tuple[list[Intent], Intent]:
    answers = [turn.role in (ASSISTANT, TOOL_CALL) for turn in turns]
    last_question = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=0)
    rest = Intent.EITHER if everything else Intent.IGNORE

    def of_answer(at: int) -> Intent:
        if not only_last or all(answers[at:]):
            return Intent.TRAIN
        return Intent.EITHER if at > last_question else rest  # trainers differ on the calls of the last round

    return [of_answer(at) if is_answer else rest for at, is_answer in enumerate(answers)], rest


def _is_preference(options: Any) -> bool:
    return getattr(options, "task", None) in PREFERENCE_TASKS


def _llamafactory_intents(options: Any, turns: Sequence[Turn]) -> tuple[list[Intent], Intent]:
    return _intents(turns, options.mask_history or _is_preference(options), options.train_on_prompt)


def _llamafactory_remarks(options: Any) -> list[Remark]:
    remarks = []
    if options.train_on_prompt:
        remarks.append(Remark("media-labelled", "train_on_prompt also trains the placeholders of every file."))
    if options.packing and not (options.neat_packing or _is_preference(options)):
        remarks.append(Remark("packed-rows-mix", "Without neat_packing, the rows of a pack attend to each other."))
    return remarks


def _ms_swift_intents(options: Any, turns: Sequence[Turn]) -> tuple[list[Intent], Intent]:
    scales = set(str(options.loss_scale).split("+"))
    intents, rest = _intents(turns, "last_round" in scales, "all" in scales)
    is_own = bool(scales - {"default", "last_round", "all", "ignore_empty_think"})  # it may mask any part of an answer
    for at, turn in enumerate(turns):
        if turn.loss is False or turn.loss_scale == 0:
            intents[at] = rest
        elif turn.role in (ASSISTANT, TOOL_CALL) and (is_own or turn.loss or turn.loss_scale):
            intents[at] = Intent.TRAIN if intents[at] is Intent.TRAIN and not is_own else Intent.EITHER
    return intents, rest


TRAINERS = {
    trainer.recipe: trainer
    for trainer in (
        Trainer(
            "llamafactory",
            "LLaMA-Factory",
            "llamafactory",
            ("llamafactory-cli", "lmf"),
            "llamafactory_driver",
            "av",
            llamafactory.TASKS,
            _llamafactory_intents,
            _llamafactory_remarks,
        ),
        Trainer(
            "ms-swift",
            "ms-swift",
            "ms-swift",
            ("swift", "megatron"),
            "ms_swift_driver",
            "decord",
            {"sft": "sft"} | ms_swift.TASKS,
            _ms_swift_intents,
            reads_any_row=True,
        ),
    )
}
