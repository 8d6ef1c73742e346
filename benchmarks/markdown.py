"""Prints a Markdown table a row at a time."""

from collections.abc import Sequence


class Table:
    """Prints its head when made. The first column is aligned left, the others right."""

    def __init__(self, headings: Sequence[str], first_width: int) -> None:
        self._widths = [first_width, *(max(len(heading), 8) for heading in headings[1:])]
        self.print_row(headings)
        self.print_row(["-" * first_width, *(":".rjust(n, "-") for n in self._widths[1:])])

    def print_row(self, cells: Sequence[str]) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]
        print("|", " | ".join([cells[0].ljust(self._widths[0]), *padded[1:]]), "|", flush=True)
