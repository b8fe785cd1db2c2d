"""Rows with a key for the question and one for the answer: alpaca, ms-swift, the_cauldron and plain VQA."""

from typing import Any

from vlm_inspector.formats.layouts.builder import Builder, list_of, text_of, type_name, wrong_type
from vlm_inspector.formats.layouts.markers import read_img_tags
from vlm_inspector.style import Form


def _text(value: Any, key: str, builder: Builder) -> Any:
    """A number is read as it is written. Anything else is left as it is."""
    if not isinstance(value, int | float):
        return value
    what = f"`{key}` is a {type_name(type(value))}, and the trainer needs text"
    builder.remark("needs-conversion", f"{what}. Write it as a string")
    return str(value)


def _add_exchange(row: dict[str, Any], question: str, answer: str, builder: Builder) -> None:
    asked, answered = _text(row.get(question), question, builder), _text(row.get(answer), answer, builder)
    builder.add_exchange(asked, answered, f"`{question}`", f"`{answer}`")


def read_alpaca(row: dict[str, Any], builder: Builder) -> None:
    builder.add_history(row.get("history"))
    given = [key for key in ("instruction", "input") if row.get(key) not in (None, "")]
    question = "\n".join([text_of(_text(row[key], key, builder), f"`{key}`") for key in given])
    builder.add_exchange(question, _text(row.get("output"), "output", builder), "`instruction`", "`output`")


def read_swift_query(row: dict[str, Any], builder: Builder) -> None:
    builder.add_history(row.get("history"))
    _add_exchange(row, "query", "response", builder)
    read_img_tags(builder)


def read_texts(row: dict[str, Any], builder: Builder) -> None:
    for pair in list_of(row.get("texts"), "`texts`"):
        if not isinstance(pair, dict):
            raise wrong_type("an item of `texts`", pair, "an object")
        builder.add_exchange(pair.get("user"), pair.get("assistant"), "`user` in `texts`", "`assistant` in `texts`")
    builder.add_missing_markers()


def read_question_answer(row: dict[str, Any], builder: Builder) -> None:
    key = "answers" if row.get("answer") is None else "answer"
    answer = row.get(key)
    if isinstance(answer, list):
        builder.forms.add(Form.ANSWER_LIST)
        if len(answer) > 1:
            left_out = f"{len(answer) - 1} left out: {str(answer[1:])[:200]}"
            builder.remark("answers-left-out", f"only the first of `{key}` was read; {left_out}")
        answer = answer[0] if answer else None
    if isinstance(answer, dict) and "answer" in answer:  # as VQAv2 and VizWiz keep each annotator's
        builder.remark("needs-conversion", f"`{key}` holds objects, and the trainer needs text. Write one as a string")
        answer = answer["answer"]
    _add_exchange({"question": row.get("question"), key: answer}, "question", key, builder)
    builder.add_missing_markers()
