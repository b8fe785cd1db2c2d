"""A recipe's options are one typed class. The form, `--set`, validation and the docs all come from it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec import inspect as types

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError, unknown_name
from vlm_inspector.grounding.frames import BoxFrame

Length: TypeAlias = Annotated[int, Meta(ge=1, le=limits.ROW_TOKENS)]
Tiles: TypeAlias = Annotated[int, Meta(ge=1, le=limits.TILES)]
Frames: TypeAlias = Annotated[int, Meta(ge=1, le=limits.SAMPLED_FRAMES)]
Pixels: TypeAlias = Annotated[int, Meta(ge=1, le=1 << 30)]
Side: TypeAlias = Annotated[int, Meta(ge=28, le=4096)]


def option(meaning: str, trainer_name: str | None = "", *, budget: bool = False, checkpoint: bool = False) -> Meta:
    """Describe an option.

    `trainer_name` is the trainer's own name for it if that differs, or None if it has none.
    `budget` marks one whose lower values give fewer visual tokens.
    `checkpoint` marks one that names a folder or Hub id, which a shared app restricts.
    """
    return Meta(description=meaning, extra={"trainer_name": trainer_name, "budget": budget, "checkpoint": checkpoint})


def as_typed(value: object) -> str:
    """A value as `--set` takes it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


class Options(Struct, frozen=True, kw_only=True):
    tokenizer: Annotated[
        str | None, option("A Hub id or folder to use in place of the built-in one", None, checkpoint=True)
    ] = None
    box_frame: Annotated[
        BoxFrame | None, option("What the model's coordinates count; null is its family's frame", None)
    ] = None


class OptionInfo(Struct, frozen=True):
    name: str
    kind: Literal["int", "float", "bool", "str", "choice"]
    default: Any
    meaning: str
    trainer_name: str | None
    nullable: bool
    minimum: float | None
    maximum: float | None
    choices: tuple[str, ...]
    budget: bool
    checkpoint: bool
    annotation: Any

    @property
    def default_text(self) -> str:
        return as_typed(self.default)

    @property
    def accepts(self) -> str:
        """The valid values, in words."""
        words = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}
        text = f"one of {', '.join(self.choices)}" if self.choices else words[self.kind]
        if self.minimum is not None and self.maximum is not None:
            text += f" from {self.minimum:,} to {self.maximum:,}"
        return f"{text}, or null" if self.nullable else text


OptionsT = TypeVar("OptionsT", bound=Options)

_KINDS: dict[type, Literal["int", "float", "bool", "str", "choice"]] = {
    types.IntType: "int",
    types.FloatType: "float",
    types.BoolType: "bool",
    types.StrType: "str",
    types.LiteralType: "choice",
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_DESCRIBED: dict[type[Options], dict[str, OptionInfo]] = {}


def describe(options_type: type[Options]) -> dict[str, OptionInfo]:
    """Every option by name: the recipe's own first, then those that all recipes have."""
    if options_type not in _DESCRIBED:
        fields = sorted(msgspec.structs.fields(options_type), key=lambda field: field.name in Options.__struct_fields__)
        _DESCRIBED[options_type] = {field.name: _describe_field(field) for field in fields}
    return _DESCRIBED[options_type]


def changed_options(options: Options) -> list[str]:
    """Those that differ from their defaults, as `--set` takes them."""
    return [
        f"{name}={as_typed(value)}"
        for name, info in describe(type(options)).items()
        if (value := getattr(options, name)) != info.default
    ]


def _describe_field(field: msgspec.structs.FieldInfo) -> OptionInfo:
    whole = types.type_info(field.type)
    described = whole if isinstance(whole, types.Metadata) else types.Metadata(whole)
    extra = described.extra or {}
    value_type = described.type
    nullable = isinstance(value_type, types.UnionType)
    if isinstance(value_type, types.UnionType):
        value_type = next(member for member in value_type.types if not isinstance(member, types.NoneType))
    trainer_name = extra.get("trainer_name", "")
    return OptionInfo(
        name=field.name,
        kind=_KINDS[type(value_type)],
        default=field.default,
        meaning=(described.extra_json_schema or {}).get("description", ""),
        trainer_name=field.name if trainer_name == "" else trainer_name,
        nullable=nullable,
        minimum=getattr(value_type, "ge", None),
        maximum=getattr(value_type, "le", None),
        choices=tuple(getattr(value_type, "values", ())),
        budget=extra.get("budget", False),
        checkpoint=extra.get("checkpoint", False),
        annotation=field.type,
    )


def parse_options(options_type: type[OptionsT], values: Mapping[str, object], recipe: str) -> OptionsT:
    """Check values that may be strings, as `--set` and a form give them."""
    known = describe(options_type)
    parsed = {}
    for name, value in values.items():
        if name not in known:
            for info in known.values():
                if info.trainer_name == name:
                    raise InspectorError(f"Unknown option {name!r} for {recipe}. Did you mean {info.name!r}?")
            raise unknown_name(f"{recipe} option", name, known)
        parsed[name] = _parse(known[name], value)
    return options_type(**parsed)


def _parse(info: OptionInfo, value: object) -> Any:
    if isinstance(value, str) and info.nullable and value.lower() in ("null", "none"):
        return None
    if isinstance(value, str) and info.kind in ("int", "float", "bool"):
        value = value.strip().lower()
        if info.kind == "int" and _THOUSANDS.fullmatch(value):  # in a fraction, it may be a decimal comma
            value = value.replace(",", "")
    try:
        return msgspec.convert(value, info.annotation, strict=False)
    except msgspec.ValidationError:
        raise InspectorError(f"{info.name} must be {info.accepts}, not {value!r}.") from None
