"""How an answer from the chat goes into the sample."""

from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.layouts.rewriting import EditedTurn
from vlm_inspector.inference.conversation import MARKER, MARKERS
from vlm_inspector.sample import ASSISTANT, USER, Sample
from vlm_inspector.ui.editing import as_turns
from vlm_inspector.ui.state import EditorSample


def last_question(sample: Sample | EditorSample) -> str | None:
    return next((turn.text for turn in reversed(sample.turns) if turn.role == USER), None)


def with_exchange(draft: EditorSample, question: str, answer: str) -> EditorSample:
    """An answer to the sample's last question replaces its own. Any other exchange is added at the end."""
    if draft.as_read and draft.facts and draft.facts.unreadable:
        raise InspectorError(f"The row cannot be read: {draft.facts.unreadable}.")
    draft = replace(as_turns(draft), as_read=False)
    turns, asked, answered = draft.turns, _words(question), EditedTurn(ASSISTANT, MARKER.sub("", answer))
    if (last := last_question(draft)) is not None and asked == _words(last):
        if turns[-1].role == ASSISTANT:
            turns, answered = turns[:-1], replace(turns[-1], text=answered.text, written=None)
    elif any(_words(turn.text) for turn in turns):
        turns = [*turns, EditedTurn(USER, asked)]
    else:
        marked = [file for file in draft.files if file.kind in MARKERS]
        turns = [EditedTurn(USER, "".join(f"{MARKERS[file.kind]}\n" for file in marked) + asked)]
        draft.files = [replace(file, place=place) for place, file in enumerate(marked)]
    draft.turns = [*turns, answered]
    if draft.text:
        draft.edited_row(draft.rows())  # says so if the row has no place for it
    return draft


def _words(text: str) -> str:
    return MARKER.sub("", text).strip()
