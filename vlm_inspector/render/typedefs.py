"""TypeScript declarations of payloads, written from their Python types, so that tsc checks the scripts against them.

python -m vlm_inspector.render.typedefs > vlm_inspector/render/static/payloads.d.ts
"""

import json
from collections.abc import Iterable

import msgspec.inspect as kinds

SCALARS = {
    kinds.AnyType: "unknown",
    kinds.BoolType: "boolean",
    kinds.BytesType: "string",
    kinds.FloatType: "number",
    kinds.IntType: "number",
    kinds.NoneType: "null",
    kinds.StrType: "string",
}


def declarations(replies: Iterable[object], requests: Iterable[object] = ()) -> str:
    """A .d.ts file with these Structs and TypedDicts and all that they hold, each under the name of its class.

    Python writes a reply. A script writes a request, and may leave out the fields that have defaults.
    """
    writer = TypeWriter()
    for is_request, types in ((False, replies), (True, requests)):
        writer.is_request = is_request
        for kind in kinds.multi_type_info(types):
            writer.spelled(kind)
    blocks = [writer.blocks[name] for name in sorted(writer.blocks)]
    return "\n\n".join(["// Generated from the Python types by render/typedefs.py. Do not edit.", *blocks]) + "\n"


class TypeWriter:
    def __init__(self) -> None:
        self.is_request = False
        self.blocks: dict[str, str] = {}
        self._classes: dict[str, type] = {}

    def spelled(self, kind: kinds.Type) -> str:
        match kind:
            case kinds.Metadata():
                return self.spelled(kind.type)
            case kinds.UnionType():
                return " | ".join(dict.fromkeys(map(self.spelled, kind.types)))
            case kinds.LiteralType():
                return " | ".join(map(json.dumps, kind.values))
            case kinds.TupleType():
                return f"[{', '.join(map(self.spelled, kind.item_types))}]"
            case kinds.CollectionType():
                item = self.spelled(kind.item_type)
                return f"({item})[]" if " | " in item else f"{item}[]"
            case kinds.DictType():
                return f"Record<{self.spelled(kind.key_type)}, {self.spelled(kind.value_type)}>"
            case kinds.EnumType() | kinds.StructType() | kinds.TypedDictType():
                return self._declared(kind)
            case kinds.CustomType() if kind.cls is object:
                return "unknown"
        if type(kind) not in SCALARS:
            raise TypeError(f"{kind} has no TypeScript form here.")
        return SCALARS[type(kind)]

    def _declared(self, kind: kinds.EnumType | kinds.StructType | kinds.TypedDictType) -> str:
        name = kind.cls.__name__
        if name not in self._classes:
            self._classes[name] = kind.cls
            self.blocks[name] = f"export type {name} = {self._definition(kind)};"
        elif self._classes[name] is not kind.cls:
            raise TypeError(f"Two classes are named {name}.")
        return name

    def _definition(self, kind: kinds.EnumType | kinds.StructType | kinds.TypedDictType) -> str:
        if isinstance(kind, kinds.EnumType):
            return " | ".join(json.dumps(member.value) for member in kind.cls)
        lines, has_gaps = [], True
        if isinstance(kind, kinds.StructType):
            if kind.array_like:
                return f"[{', '.join(self.spelled(field.type) for field in kind.fields)}]"
            has_gaps = self.is_request or kind.cls.__struct_config__.omit_defaults
            if kind.tag_field:
                lines.append(f"  {kind.tag_field}: {json.dumps(kind.tag)};\n")
        for field in kind.fields:
            key = field.encode_name if field.encode_name.isidentifier() else json.dumps(field.encode_name)
            lines.append(f"  {key}{'?' if has_gaps and not field.required else ''}: {self.spelled(field.type)};\n")
        return f"{{\n{''.join(lines)}}}"


def viewer_declarations() -> str:
    from vlm_inspector.auditing.payload import AuditPayload
    from vlm_inspector.render.diff import DiffPayload
    from vlm_inspector.render.html import SavedRows

    return declarations([SavedRows, DiffPayload, AuditPayload])


if __name__ == "__main__":
    print(viewer_declarations(), end="")
