"""Rows with a key for the question and one for the answer: alpaca, ms-swift, the_cauldron and plain VQA."""

from typing import Any

from vlm_inspector.formats.layouts.builder import Builder, list_of, text_of, wrong_type
from vlm_inspector.formats.layouts.markers import read_img_tags


def read_alpaca(row: dict[str, Any], builder: Builder) -> None:
    builder.add_history(row.get("history"))
    pieces = [text_of(row[key], f"`{key}`") for key in ("instruction", "input") if row.get(key) not in (None, "")]
    builder.add_exchange("\n".join(pieces), row.get("output"), "`instruction`", "`output`")


def read_swift_query(row: dict[str, Any], builder: Builder) -> None:
    builder.add_history(row.get("history"))
    builder.add_exchange(row.get("query"), row.get("response"), "`query`", "`response`")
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
        if len(answer) > 1:
            left_out = f"{len(answer) - 1} left out: {str(answer[1:])[:200]}"
            builder.remark("answers-left-out", f"only the first of `{key}` was read; {left_out}")
        answer = answer[0] if answer else None
    builder.add_exchange(row.get("question"), answer, "`question`", f"`{key}`")
    builder.add_missing_markers()
