import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from crossfold.runs.store.files import replacing, write_text
from crossfold.runs.store.folders import note_start
from crossfold.runs.writing import FORMULA_GUARD, write_csv


def test_two_writers_of_one_file_each_write_it_whole(tmp_path):
    path = tmp_path / "out.csv"
    with replacing(path) as slow:
        slow.write(b"slow " * 5000)
        write_text(path, "quick")
        assert path.read_text() == "quick"
        slow.write(b"end")
    assert path.read_text() == "slow " * 5000 + "end"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_keeps_its_mode_and_a_link_stays_a_link(tmp_path):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    link.symlink_to(target.name)
    write_text(link, "first")
    target.chmod(0o600)
    write_text(link, "second")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("second", 0o600)


def test_a_pipe_gets_all_of_the_content_or_none(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    def fail_halfway():
        with replacing(pipe) as file:
            file.write(b"half")
            raise KeyError

    with ThreadPoolExecutor() as threads:
        read = threads.submit(pipe.read_text)
        write_text(pipe, "rows")
        assert read.result() == "rows"
        read = threads.submit(pipe.read_text)
        with pytest.raises(KeyError):
            fail_halfway()
        assert read.result() == ""
    assert pipe.is_fifo()


@pytest.mark.parametrize("mode", ["a", "w"])
def test_an_open_log_keeps_its_other_lines(tmp_path, mode):
    with (tmp_path / "log").open(mode, buffering=1) as log:
        log.write("before\n")
        write_text(Path(f"/dev/fd/{log.fileno()}"), "rows\n")
        log.write("after\n")
    assert (tmp_path / "log").read_text() == "before\nrows\nafter\n"


def test_standard_output_keeps_its_other_lines(capfd):
    os.write(1, b"before ")
    write_text(Path("/dev/stdout"), "rows")
    assert capfd.readouterr().out == "before rows"


def test_a_start_removes_what_a_killed_writer_left(tmp_path):
    (tmp_path / ".locks").mkdir()
    (run := tmp_path / "run").mkdir()
    (left := run / ".model.joblib.0123456789ab.partial").touch()
    (kept := run / "results.csv").touch()
    note_start(run)
    assert (left.exists(), kept.exists()) == (False, True)


def test_numbers_are_never_formulas_and_every_text_reads_back():
    plain = ["-501", "+47", "-0.5", "-.5", "-1e-3", "-1,250.5", "'quoted", "a-b"]
    guarded = ["-", "-1+2", "=1", "@a", "-A1", "+1-2", "-1\n=2", "\t1", "'=a", "'-501"]
    write_csv({"id": plain + guarded}, file := io.BytesIO())
    cells = pd.read_csv(io.BytesIO(file.getvalue()), dtype=str).id
    assert list(cells) == plain + [f"'{text}" for text in guarded]
    assert list(cells.replace(FORMULA_GUARD, "", regex=True)) == plain + guarded
