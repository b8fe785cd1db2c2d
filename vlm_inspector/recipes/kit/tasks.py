"""What a run trains. The option `task` tells a recipe, and without it each row does.

A recipe models the tasks that its option offers. The pipeline hands it samples whose `task` is the one to encode.
"""

from msgspec.structs import replace

from vlm_inspector.recipes.options import Options, describe, option
from vlm_inspector.sample import Sample, Task

TASK = option("What the run trains; null takes that from each row", None)
ROWS_OF = {
    Task.SUPERVISED: "supervised conversations",
    Task.PAIRS: "preference pairs",
    Task.LABELLED: "KTO data",
    Task.PROMPTS: "prompts for reinforcement learning",
    Task.TEXT: "plain text for pretraining",
}
_ROW_OF = {
    Task.PAIRS: "preference data",
    Task.LABELLED: "KTO data, with a label for its answer",
    Task.PROMPTS: "a prompt for reinforcement learning",
    Task.TEXT: "plain text for pretraining",
}


def told_task(options: Options) -> Task | None:
    task = getattr(options, "task", None)
    return Task(task) if task else None


def under_task(sample: Sample, options: Options) -> Sample:
    """The sample as the run takes it. A supervised run passes over a label, and cannot take other tasks' rows."""
    told = getattr(options, "task", None)
    if not told or told == sample.task or (told == Task.SUPERVISED and sample.task is not Task.LABELLED):
        return sample
    return replace(sample, task=Task(told), rejected=[], rejected_media=None)


def unmodelled_task(sample: Sample, options: Options) -> str | None:
    """Why a recipe with these options cannot judge a sample of this task, as a clause."""
    if sample.task is Task.SUPERVISED:
        return None
    if told_task(options) is Task.SUPERVISED:
        return f"it is {_ROW_OF[sample.task]}, and the task is supervised fine-tuning"
    offered = describe(type(options)).get("task")
    if not offered or offered.choices == (Task.SUPERVISED,):
        return f"it is {_ROW_OF[sample.task]}, and this recipe models supervised fine-tuning only"
    return None if sample.task in offered.choices else f"it is {_ROW_OF[sample.task]}, which this recipe does not model"
