"""The base of every record that a run stores."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A frozen record whose JSON holds the fields that were given. Keys from later versions are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed. The new values are not validated."""
        return self.model_copy(update=changes)

    def given(self) -> dict[str, Any]:
        """The fields that were given, with nested records left as they are."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
