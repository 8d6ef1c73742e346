"""Lines for a terminal: aligned by the cells that text fills, and wrapped with hanging indents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from crossfold.cli.terminal import printable

_LABEL_WIDTH = 12
_WIDEST_COLUMN = 28
_NARROWEST_TEXT = 28
"""With less room beside its lead, text goes on a line of its own."""
_OWN_LINE_INDENT = 6


@dataclass(frozen=True)
class Line:
    text: str = ""
    style: str = ""
    lead: str = ""
    """What stands before the text, and sets its indent."""
    lead_style: str = ""
    wraps: bool = True
    """Paths and commands do not, so that they can be copied."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        lead, text = printable(self.lead), Text(printable(self.text), self.style)
        parts = text.split(allow_blank=True)
        # A file keeps each message on one line, to be searched for.
        if self.wraps and console.is_terminal:
            if options.max_width - cell_len(lead) < _NARROWEST_TEXT and lead.strip():
                yield Text(lead.rstrip(), self.lead_style)
                lead = " " * _OWN_LINE_INDENT
            parts = text.wrap(console, max(options.max_width - cell_len(lead), 1))
        for at, part in enumerate(parts):
            line = Text.assemble(" " * cell_len(lead) if at else (lead, self.lead_style), part)
            line.rstrip()
            yield line


def fact(label: str, text: str, style: str = "bold", wraps: bool = True) -> Line:
    return Line(text, lead=f"{label:<{_LABEL_WIDTH - 1}} ", lead_style=style, wraps=wraps)


def table(rows: Sequence[Sequence[str]], styles: Iterable[str]) -> Iterator[Line]:
    """The last column wraps."""
    fixed = [[printable(cell).replace("\n", " ") for cell in row[:-1]] for row in rows]
    widths = [min(max(map(cell_len, cells)), _WIDEST_COLUMN) for cells in zip(*fixed, strict=True)]
    for row, cells, style in zip(rows, fixed, styles, strict=False):
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
        yield Line(row[-1], style, "  ".join([*padded, ""]), style)
