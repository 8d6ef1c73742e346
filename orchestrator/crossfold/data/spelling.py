"""How a file writes its numbers and dates, kept to settle what a later file leaves open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Spelling:
    separator: str | None = None
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark of each column that shows one."""
    usual_mark: str | None = None
    """That of the other columns, if the file or its options leave no doubt."""
    units: Mapping[str, str] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)

    def mark(self, name: str) -> str | None:
        return self.marks.get(name, self.usual_mark)

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        """With the names that the columns have in another file."""

        def found(columns: Mapping[str, str]) -> dict[str, str]:
            return {find(name) or name: value for name, value in columns.items()}

        marks, units, formats = map(found, (self.marks, self.units, self.date_formats))
        return replace(self, marks=marks, units=units, date_formats=formats)
