"""An output folder holds runs, each in a folder that one process at a time may write.

A run is complete once its summary says so, and from then on nothing in its folder changes. If the
same search has more to do, it continues in `NAME-HASH.2`, and so on. Locks and start times change
with every start, so they are kept outside the runs' folders.
"""

import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from crossfold.errors import CrossfoldError, IncompleteError, InputError
from crossfold.runs.records import RunSummary
from crossfold.runs.store.files import partial_files, write_text

STORE = "store.sqlite"
SUMMARY = "summary.json"
MODEL = "model.joblib"
RESULTS = "results.csv"
PREDICTIONS = "predictions.csv"
LATEST = "latest"
REPORT = "report.html"

_LOCKS = ".locks"
_OLD_HOLDER = ".holder"  # Where 0.1.0 noted a start, inside the run's folder.


def run_folder(out: Path, name: str, identity: str) -> Path:
    """The first folder of a search."""
    plain_name = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "run"
    return out / f"{plain_name}-{identity[:10]}"


def last_folder(first: Path) -> Path:
    """The folder that the search has got to."""
    return _numbered(first, _last_number(first))


def next_folder(first: Path) -> Path:
    """The folder in which the search continues, if the last one may not change."""
    return _numbered(first, _last_number(first) + 1)


def _last_number(first: Path) -> int:
    endings = (folder.suffix[1:] for folder in first.parent.glob(f"{first.name}.*"))
    return max(map(int, filter(str.isdecimal, endings)), default=1)


def _numbered(first: Path, number: int) -> Path:
    return first if number == 1 else first.with_name(f"{first.name}.{number}")


def written_summary(folder: Path) -> RunSummary | None:
    """The summary that the run wrote when it last ended, which may be of an earlier attempt."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / SUMMARY).read_bytes())
        return RunSummary.from_dict(stored | {"run_dir": str(folder)})
    return None


def complete_summary(folder: Path) -> RunSummary | None:
    """None unless the run is complete. Its summary is the last file that a run writes."""
    summary = written_summary(folder)
    return summary if summary and summary.status == "complete" else None


def is_from_first_release(folder: Path) -> bool:
    return (folder / _OLD_HOLDER).exists()


def runs_in(out: Path) -> list[Path]:
    """In the order in which they were last started."""
    runs = [store.parent for store in out.glob(f"*/{STORE}") if not store.parent.is_symlink()]
    return sorted(runs, key=_started)


def find_run(path: Path) -> Path:
    """A run's folder, given that or an output folder."""
    if (path / STORE).is_file():
        # `latest` may move on while its run's files are being read.
        return path.resolve() if path.is_symlink() else path
    if runs := runs_in(path):
        return runs[-1]
    raise InputError(
        f"There is no run in {str(path)!r}.",
        fix="Give the folder of a run, or the output folder of `crossfold run`.",
    )


def published_run(out: Path) -> Path | None:
    link = out / LATEST
    if not (link / STORE).exists():
        return None
    # Some ways of copying an output folder turn the link into a folder.
    return out / link.readlink() if link.is_symlink() else link


def publish(folder: Path) -> None:
    """Point `latest` at this run in one step, unless it names a run that was started later."""
    out = folder.parent
    link, new = out / LATEST, out / f".{LATEST}.partial"
    if link.exists() and not link.is_symlink():
        raise CrossfoldError(
            f"{link} is needed for the link to {folder}.", fix="Move it, and run again."
        )
    try:
        with FileLock(out / f".{LATEST}.lock"):
            if (current := published_run(out)) and _started(current) > _started(folder):
                return
            new.unlink(missing_ok=True)
            new.symlink_to(folder.name)  # Relative, so that the folder can be moved or mounted.
            new.replace(link)
    except OSError as error:
        raise CrossfoldError(
            f"The run is complete in {folder}, but {link} cannot be pointed at it: "
            f"{error.strerror}.",
            fix="It must be possible to make a symbolic link there.",
        ) from error


@contextmanager
def holding(first: Path) -> Iterator[None]:
    """Lock all folders of a search. The system frees a dead holder's lock, so none goes stale."""
    lock = first.parent / _LOCKS / f"{first.name}.lock"
    with ExitStack() as held:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(lock, timeout=0.3))
        except Timeout:
            folder = last_folder(first)
            raise IncompleteError(
                f"{folder} is held by {_holder(folder)}.",
                fix="Wait for it to end, or follow it with `crossfold show`.",
            ) from None
        except OSError as error:
            raise _unwritable(first.parent, error) from error
        yield


def note_start(folder: Path) -> None:
    """Make this the run that was last started, and this process its holder."""
    since = datetime.now().astimezone().isoformat(" ", "seconds")
    write_text(
        _start_note(folder), f"process {os.getpid()} on {socket.gethostname()} since {since}"
    )
    try:
        folder.mkdir(exist_ok=True)
        if partial_files(folder) and not complete_summary(folder):
            with concluding(folder):  # `crossfold report` is the only other writer.
                for left in partial_files(folder):
                    left.unlink()
    except OSError as error:
        raise _unwritable(folder, error) from error


@contextmanager
def concluding(folder: Path) -> Iterator[None]:
    """Lock the report and summary, so that a report begun earlier never lands in a complete run."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / ".report.lock"))
        except OSError as error:
            raise CrossfoldError(f"Cannot write to {folder}: {error.strerror}.") from error
        yield


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}.", fix="Choose another output folder."
    )


def _start_note(folder: Path) -> Path:
    return folder.parent / _LOCKS / f"{folder.name}.started"


def _holder(folder: Path) -> str:
    with suppress(OSError):
        return _start_note(folder).read_text(errors="replace")
    return "another process"


def _started(folder: Path) -> float:
    notes = (_start_note(folder), folder / _OLD_HOLDER)
    return next(filter(Path.exists, notes), folder / STORE).stat().st_mtime
