"""The kinds of rows that built-in recipes do not model."""

from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.sample import TOOL, TOOL_ROLES, Sample


def unmodelled(sample: Sample, dialect: Dialect | None) -> str | None:
    """What the row has that a built-in recipe cannot judge, as a clause."""
    template_keys = dialect.template_keys if dialect else ()
    models_tools = dialect and sample.task in dialect.tool_tasks
    for number, turn in () if models_tools else enumerate(sample.turns, 1):
        if turn.calls or (turn.role in TOOL_ROLES and "tools" in template_keys):  # to others it is an unknown role
            what = "a tool's result" if TOOL_ROLES.get(turn.role) == TOOL else "a tool call"
            return f"turn {number} is {what}, and this recipe does not model tools"
    if sample.media and sample.media[-1].kind == "audio":
        return "it has audio, which this recipe does not model"
    for key, _ in sample.style.columns:
        if key in template_keys and not (models_tools and key == "tools"):
            return f"the trainer reads its `{key}`, which this recipe does not model"
    return None
