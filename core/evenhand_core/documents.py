"""Job, policy and result files: validated values that also travel as protobuf."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message
from pydantic import BaseModel, ConfigDict, ValidationError

from evenhand_core.errors import InputError

MAX_DOCUMENT_BYTES = 2 << 20
M = TypeVar("M", bound=Message)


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
    def from_message(cls, message: Message) -> Self:
        """Keys are sorted, since a map's order differs between processes and a resumed job must repeat."""
        text = json_format.MessageToJson(
            message,
            preserving_proto_field_name=True,
            always_print_fields_with_no_presence=True,
            sort_keys=True,
        )
        return cls.checked(json.loads(text), f"The {message.DESCRIPTOR.name} message")

    def to_message(self, message: M) -> M:
        return json_format.ParseDict(self.plain(), message)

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
