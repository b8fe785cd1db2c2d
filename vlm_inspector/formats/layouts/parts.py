"""Content as a list of parts: OpenAI, Qwen, TRL and XTuner."""

from typing import Any

from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.formats.layouts.builder import MARKERS, Builder, media_of, text_of, wrong_type
from vlm_inspector.sample import Media, MediaKind
from vlm_inspector.style import Form

_KINDS: dict[str, MediaKind] = {"image": "image", "image_url": "image", "video": "video", "video_url": "video"}
XTUNER_MARKERS: dict[MediaKind, str] = {"image": "<IMG_CONTEXT>", "video": "<VIDEO_CONTEXT>"}


def join_parts(parts: list[Any], builder: Builder) -> str:
    """The text of the turn that is being read. Its media go to `builder`, each at the place of its marker."""
    where = f"a part of turn {len(builder.turns) + 1}"
    typed = [_typed(part, where, builder) for part in parts]
    written = "".join([text_of(payload, f"the text of {where}") for name, payload in typed if name == "text"])
    marked = [kind for kind, marker in XTUNER_MARKERS.items() if marker in written]
    builder.forms.add(Form.PARTS)
    if marked:
        builder.forms.add(Form.CONTEXT_MARKERS)
    if MARKERS["image"] in written:
        builder.forms.add(Form.TYPED_MARKERS)
    text, seen = "", {kind: builder.markers_before(kind) for kind in MARKERS}
    for name, payload in typed:
        if name == "text":
            text += payload
            for typed_kind, marker in MARKERS.items():
                seen[typed_kind] += payload.count(marker)
        elif kind := _KINDS.get(name):
            if media := _media(payload, kind, name):
                builder.forms.add(Form.PART_MEDIA)
            builder.media[kind][seen[kind] : seen[kind]] = media
            seen[kind] += len(media) or 1
            if kind not in marked:
                text += MARKERS[kind] * (len(media) or 1)
        else:
            builder.remark(NOT_CHECKED, f"{where} is of type {name!r}, which is not inspected", len(builder.turns))
    for kind in marked:
        text = text.replace(XTUNER_MARKERS[kind], MARKERS[kind])
    return text


def media_kind(part: Any) -> MediaKind | None:
    return _KINDS.get(_typed(part, "a part", Builder("", {}))[0])


def _typed(part: Any, where: str, builder: Builder) -> tuple[str, Any]:
    if isinstance(part, str):
        return "text", part
    if not isinstance(part, dict):
        raise wrong_type(where, part, "an object")
    name = part.get("type") or next((key for key in ("text", *_KINDS) if part.get(key) is not None), None)
    for key in (text_of(name, f"the `type` of {where}"), "url", "path", "value", "content"):
        if (payload := part.get(key)) is not None:
            if key != name:
                builder.forms.add(Form.PART_KEY)
            break
    return str(name), payload


def _media(payload: Any, kind: MediaKind, name: str) -> list[Media]:
    size = None
    if isinstance(payload, dict) and payload.get("url"):
        payload, size = payload["url"], payload.get("image_wh")
    media = media_of(payload, kind, name)
    if media and isinstance(size, list) and [type(side) for side in size] == [int, int]:
        media[0].declared_size = size[0], size[1]
    return media
