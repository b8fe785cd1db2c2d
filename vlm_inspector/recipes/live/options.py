"""A live recipe has the built-in one's options, as far as they are the trainer's own settings."""

from typing import Annotated, Any, Literal, get_args

import msgspec

from vlm_inspector.recipes import recipe_class
from vlm_inspector.recipes.kit.tasks import TASK
from vlm_inspector.recipes.live.host import Description
from vlm_inspector.recipes.live.trainers import TRAINERS
from vlm_inspector.recipes.options import OptionInfo, Options, describe


def own_settings(recipe: str) -> dict[str, OptionInfo]:
    """By the trainer's name for each."""
    options = describe(recipe_class(recipe).options_type).values()
    return {info.trainer_name: info for info in options if info.trainer_name}


def options_of(recipe: str, description: Description) -> Options:
    """With the values in force. A setting that this model or version lacks is left out."""
    fields, values = [], {}
    for setting, info in own_settings(recipe).items():
        value = description.settings.get(setting)
        if value is None and not info.nullable:
            continue
        kind = info.annotation
        if info.choices:
            named = [*description.choices.get(setting, info.choices), value]
            choice: Any = Literal[*dict.fromkeys(filter(None, named))]
            kind = Annotated[choice | None if info.nullable else choice, get_args(kind)[-1]]
        try:
            values[info.name] = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:  # past this program's limits, so it stays as the config has it
            continue
        # No template is the default for every model, so the config's own stands for that.
        fields.append((info.name, kind, value if setting == "template" else info.default))
    if task := TRAINERS[recipe].tasks.get(description.task):  # only the config can change it
        only: Any = Literal[*[task]]
        fields.append(("task", Annotated[only, TASK], task))
    made: type[Options] = msgspec.defstruct("LiveOptions", fields, bases=(Options,), frozen=True, kw_only=True)  # type: ignore[assignment]
    return made(**values)
