"""Job, policy and result files: validated values that also travel between participants."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from evenhand_core.errors import InputError
from evenhand_core.options import parts_of

if TYPE_CHECKING:
    from evenhand_proto.v1.documents_pb2 import Document as Message

MAX_DOCUMENT_BYTES = 2 << 20


class Document(BaseModel):
    """A frozen value that refuses unknown keys and reports all of its problems at once."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def checked(cls, fields: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, item['loc']))}: {item['msg']}".removeprefix(": ").replace(
                    "Value error, ", ""
                )
                for item in error.errors()[:10]
            )
            raise InputError(f"{source} is not valid. {'; '.join(problems)}") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.checked(read_toml(path), str(path))

    @classmethod
    def from_message(cls, message: "Message") -> Self:
        try:
            fields = json.loads(message.json)
        except (ValueError, RecursionError):
            raise InputError("The job is not JSON.") from None
        return cls.checked(fields, "The job")

    def to_message(self) -> "Message":
        """Write the same bytes for equal documents, in this release and in one that has more settings."""
        from evenhand_proto.v1.documents_pb2 import Document as Message

        fields = self.model_dump(mode="json", exclude_defaults=True)
        return Message(json=json.dumps(fields, sort_keys=True), needs=sorted(self.features_used()))

    @classmethod
    def features_known(cls) -> set[str]:
        """List every setting at any depth, and as `setting=choice` every choice that one offers."""
        features = set(cls.model_fields)
        for name, field in cls.model_fields.items():
            for part in parts_of(field.annotation):
                if isinstance(part, str):
                    features.add(f"{name}={part}")
                elif isinstance(part, type) and issubclass(part, Document):
                    features |= part.features_known()
        return features

    def features_used(self) -> set[str]:
        """List those of `features_known` in which this document departs from the defaults."""
        features = set()
        for name, field in type(self).model_fields.items():
            if (value := getattr(self, name)) != field.get_default(call_default_factory=True):
                features.add(name)
                for item in value if isinstance(value, tuple) else [value]:
                    if isinstance(item, Document):
                        features |= item.features_used()
                    elif isinstance(item, str) and item in parts_of(field.annotation):
                        features.add(f"{name}={item}")
        return features

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML saved as UTF-8: {error}.") from None
