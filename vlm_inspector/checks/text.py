"""Turns and text"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import ENCODED, MARKERS, ROWS, Conversation, Encoded, takes_tools, within
from vlm_inspector.checks.words import listed, named_turns, sentence
from vlm_inspector.encoding import NO_MEDIA, Kind, Stretch, merged
from vlm_inspector.sample import ANSWER_ROLES, ASSISTANT, RESULT_ROLES, SYSTEM, TOOL_ROLES, USER, Turn

ROLES = frozenset({SYSTEM, USER, ASSISTANT})


@ROWS.check(ERROR)
def special_token_in_text(row: Conversation) -> Hit | None:
    """A turn spells a role, stop, pad or media token of the recipe, or an answer holds a media marker. The trainer
    takes it for the real thing, so turns end early, labels move or placeholders outnumber features.

    Fix: Escape or remove it.

    Seen: `Unclosed image token`, `found in text`, `does not match the number of`, `input_embeds[selected].shape`
    """
    if not row.typed:
        return None
    texts, turns = [text for _, text in row.typed], [turn for turn, _ in row.typed]
    message = f"the text of {named_turns(turns)} spells {listed(texts)}, which the trainer does not take as plain text"
    if all(text in MARKERS.values() for text in texts):
        message = f"the answer in {named_turns(turns)} holds the marker {listed(texts)}"
    return Hit(sentence(message), turn=turns[0], positions=_typed_positions(row))


@ROWS.check(WARNING)
def empty_answer(row: Conversation) -> Hit | None:
    """An answer is empty or only white space. The model learns silence.

    Fix: Fill it, or drop the turn and its question.

    Seen: `tokenization mismatch`
    """
    empty = [index for index, turn in enumerate(row.sample.turns) if turn.role == ASSISTANT and not turn.text.strip()]
    if empty and row.uses_tools:  # an answer may be only its calls
        empty = [index for index in empty if not any(turn.is_call for turn in row.sample.turns[index : index + 2])]
    return Hit(f"The answer in {named_turns(empty)} is empty.", turn=empty[0]) if empty else None


@ROWS.check(ERROR, ("unknown-role",))
def role_order(row: Conversation) -> Hit | None:
    """After an optional first system turn, the turns do not alternate between user and assistant, or do not end with
    the assistant. A tool call counts as an answer, and its result as a question. Trainers drop, merge or misread such
    turns.

    Fix: Merge neighbouring turns of one role, and drop a question that has no answer.

    Seen: `Invalid role tag`, `Invalid message count`, `the first role must be user`,
    `Expect conversation organized in order`, `Dropped invalid example`, `data fetch error`, `Failed to load image`,
    `roles must alternate`, `AssertionError: response_role`, `AssertionError: query_role`
    """
    turns = row.sample.turns
    if row.uses_tools and takes_tools(row.recipe):
        return _order_with_tools(turns)
    due = USER
    for index, turn in enumerate(turns):
        if turn.role != due:
            if index == 0 and turn.role == SYSTEM:
                continue
            if turn.role in ROLES:
                return Hit(f"Turn {index + 1} has the role {turn.role}, where {due} is due.", turn=index)
        due = ASSISTANT if due == USER else USER
    if turns and turns[-1].role in (USER, SYSTEM):
        message = f"The row ends on turn {len(turns)}, a {turns[-1].role} turn with no answer."
        return Hit(message, turn=len(turns) - 1)
    return None


@ROWS.check(ERROR)
def unknown_role(row: Conversation) -> Hit | None:
    """A role is none of system, human, user, gpt and assistant, or a tool role that the trainer takes.

    Fix: Rename it, or drop the turn.

    Seen: `Invalid role tag`, `Unexpected sender`, `Invalid role in message`
    """
    turns = row.sample.turns
    if not (strange := [index for index, turn in enumerate(turns) if turn.role not in ROLES]):
        return None
    if takes_tools(row.recipe) and not (strange := [index for index in strange if turns[index].role not in TOOL_ROLES]):
        return None
    roles = listed(repr(turns[index].role) for index in strange)
    return Hit(f"The role {roles} ({named_turns(strange)}) is not system, user or assistant.", turn=strange[0])


@ENCODED.check(WARNING, ("role-order", "unknown-role"))
def turn_dropped(row: Encoded) -> Hit | None:
    """The trainer leaves a turn out of the row, and says nothing.

    Fix: Move its text into a turn that the trainer keeps. A system prompt may have an option of its own.
    """
    turns, written = row.row.sample.turns, row.tokens.written
    if written.issuperset(range(len(turns))):
        return None
    if not (dropped := [index for index, turn in enumerate(turns) if index not in written and turn.text.strip()]):
        return None
    roles = listed(turns[index].role for index in dropped)
    return Hit(f"The trainer leaves out {named_turns(dropped)} ({roles}), so the model never sees it.", turn=dropped[0])


@declared(WARNING, ("role-order",))
def role_changed() -> None:
    """The trainer gives a turn another role than the row does, or adds its own system turn to the row's.

    Fix: Give the row at most one system turn, first, and then pairs of question and answer.
    """


@declared(NOTE)
def text_rewritten() -> None:
    """The trainer rewrites some of the text before it tokenizes it.

    Fix: Usually none is needed. Reword the text if the change alters its meaning.
    """


def _order_with_tools(turns: list[Turn]) -> Hit | None:
    """Calls may follow an answer or each other, results may follow each other, and a row may end in a call."""
    first = int(turns[0].role == SYSTEM)
    for index, turn in enumerate(turns[first:], first):
        before = turns[index - 1] if index > first else None
        due = USER if not before or before.role in ANSWER_ROLES else ASSISTANT
        if turn.role in RESULT_ROLES or not {turn.role, before.role if before else USER} <= {*ROLES, *TOOL_ROLES}:
            continue
        is_due = turn.role == due or bool(before and turn.is_call)
        if not is_due:
            return Hit(f"Turn {index + 1} has the role {turn.role}, where {due} is due.", turn=index)
    if turns[-1].role in (USER, SYSTEM, *RESULT_ROLES):
        return Hit(f"The row ends on turn {len(turns)}, a {turns[-1].role} turn with no answer.", turn=len(turns) - 1)
    return None


def _typed_positions(row: Conversation) -> list[Stretch]:
    if not row.tokens:
        return []
    encoding, added = row.tokens.encoding, row.tokens.vocabulary.added
    wanted = {added[text] for _, text in row.typed if text in added}
    starts = encoding.positions(index for index, token in enumerate(encoding.tokens) if token in wanted)
    in_text, _ = within([span for span in encoding.spans if span.kind is Kind.TEXT], [(at, at + 1) for at in starts])
    return merged([*in_text, *((run.start, run.stop) for run in encoding.runs if run.media == NO_MEDIA)])
