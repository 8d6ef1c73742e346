"""SIGINT and SIGTERM as exceptions, so that a run stores what it has and says where it stands."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)


class Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The same command resumes.")
        self.exit_code = 128 + number


@contextmanager
def stopping_gently() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        # Schedulers repeat SIGTERM, which must not cut the wrapping up short. A second Ctrl-C may.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise Signalled(number)

    before = {number: signal.signal(number, stop) for number in _STOPPING}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_code_of(error: BaseException) -> int:
    return int(getattr(error, "exit_code", 128 + signal.SIGINT))
