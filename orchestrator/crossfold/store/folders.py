"""An output folder holds runs, each in a folder that one process at a time may write."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from crossfold.errors import CrossfoldError, IncompleteError, InputError
from crossfold.store.files import write_text

STORE = "store.sqlite"
SUMMARY = "summary.json"
MODEL = "model.joblib"
RESULTS = "results.csv"
PREDICTIONS = "predictions.csv"
LATEST = "latest"
REPORT = "report.html"

_HOLDER = ".holder"
_LOCK = ".lock"


def run_folder(out: Path, name: str, identity: str) -> Path:
    plain_name = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "run"
    return out / f"{plain_name}-{identity[:10]}"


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
        f"There is no run in {str(path)!r}. Give the folder of a run, or the output folder of "
        "`crossfold run`."
    )


def published_run(out: Path) -> Path | None:
    link = out / LATEST
    return out / link.readlink() if link.is_symlink() and (link / STORE).exists() else None


def publish(folder: Path) -> None:
    """Point `latest` at this run in one step, unless it names a run that was started later."""
    out = folder.parent
    link, new = out / LATEST, out / f".{LATEST}.partial"
    if link.exists() and not link.is_symlink():
        raise CrossfoldError(f"{link} is needed for the link to {folder}. Move it, and run again.")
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
            f"{error.strerror}. It must be possible to make a symbolic link there."
        ) from error


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, so a stale one cannot exist."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / _LOCK, timeout=0.3))
        except Timeout:
            raise IncompleteError(
                f"{folder} is held by {_holder(folder)}. Wait for it to end, or follow it with "
                "`crossfold show`."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror}. Choose another output folder."
            ) from error
        since = datetime.now().astimezone().isoformat(" ", "seconds")
        write_text(
            folder / _HOLDER, f"process {os.getpid()} on {socket.gethostname()} since {since}"
        )
        yield


def _holder(folder: Path) -> str:
    with suppress(OSError):
        return (folder / _HOLDER).read_text(errors="replace")
    return "another process"


def _started(folder: Path) -> float:
    holder = folder / _HOLDER
    return (holder if holder.exists() else folder / STORE).stat().st_mtime
