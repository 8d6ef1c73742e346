import io
import json
import re
import shlex

import pytest
from click.testing import CliRunner
from rich.cells import cell_len
from rich.console import Console

from crossfold.cli import cli, views
from crossfold.cli.options import current_command
from crossfold.runs.records import RunSummary
from support.commands import crossfold, summary_of

TERMINAL = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""}
COLOUR = re.compile(r"\x1b\[(\d+;)*3\d")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal")
    arguments = ["run", "sklearn:iris", "--model", "DecisionTreeClassifier", "--workers", "1"]
    arguments += ["--param", "max_depth=-1,1,2,3,4,5,6,7,8,9,10,11"]
    return folder, summary_of(folder, *arguments, env={"CROSSFOLD_FOLDS": "3"})


def lines_of(summary, is_terminal=True):
    screen = Console(file=io.StringIO(), width=80, force_terminal=is_terminal, color_system=None)
    for line in views.summary(RunSummary.from_dict(summary)):
        screen.print(line, soft_wrap=True)
    return screen.file.getvalue().splitlines()


def test_the_summary_fits_a_screen_and_ends_with_what_to_do(finished):
    folder, summary = finished
    *lines, report, predict = lines_of(summary)
    assert len(lines) + 2 <= 26
    assert max(map(cell_len, lines)) <= 80
    assert (folder / report.split()[1]).is_file()
    assert predict.split()[1:4] == ["crossfold", "predict", summary["run_dir"]]


def test_messages_hang_on_a_terminal_and_stay_whole_in_a_file(finished):
    summary = finished[1] | {"warnings": [warning := "Take care. " * 11 + "End."]}
    assert f"Warning: {warning}" in lines_of(summary, is_terminal=False)
    assert " " * len("Warning: ") + "care. " + "Take care. " * 4 + "End." in lines_of(summary)


def test_a_winner_no_better_than_the_baseline_is_called_so(finished):
    summary = finished[1]
    doubtful = summary | {"baseline": {"accuracy": summary["estimate"]["low"]}}
    assert "not clearly better" in " ".join(lines_of(doubtful))
    assert "not clearly better" not in " ".join(lines_of(summary))


def test_the_ranking_rounds_tiny_spreads_and_explains_the_dropped(finished):
    first, second, *_ = finished[1]["candidates"]
    candidates = [first | {"std": 4.9e-12}, second | {"rank": None, "status": "dropped"}]
    text = " ".join(lines_of(finished[1] | {"candidates": candidates}, is_terminal=False))
    assert f"{first['mean']:.4f}    0.0000  " in text
    assert "1 fell behind" in text


def test_japanese_labels_align(finished):
    first, second, *_ = finished[1]["candidates"]
    candidates = [first | {"model": "決定木"}, second | {"model": "tree"}]
    lines = lines_of(finished[1] | {"candidates": candidates})
    starts = [
        found[1] for line in lines if (found := re.match("(.* )(max_depth|parameters)", line))
    ]
    assert len(starts) == 3
    assert len(set(map(cell_len, starts))) == 1


def test_the_recorded_command_repeats_the_run(finished):
    folder, summary = finished
    assert "--folds 3" in summary["command"]
    again = crossfold(folder, *shlex.split(summary["command"])[1:])
    assert summary["run_dir"] in again.stdout
    assert lines_of(summary | {"status": "incomplete"})[-1].endswith(summary["command"])


def test_the_recorded_command_has_no_credentials():
    arguments = ["https://ada:secret@example.org/a.csv?key=secret", "--drop", "a b"]
    with cli.commands["run"].make_context("run", arguments):
        assert current_command() == "crossfold run https://example.org/a.csv --drop 'a b'"


def test_the_recorded_command_gives_durations_a_unit():
    with cli.commands["run"].make_context("run", ["a.yaml", "--time-limit", "2m"]):
        assert current_command() == "crossfold run a.yaml --time-limit 120s"


def test_the_list_of_commands_cuts_none_short():
    assert (
        "..."
        not in CliRunner().invoke(cli, ["--help"], terminal_width=78).stdout.split("Commands:")[1]
    )


def test_no_color_turns_colour_off(finished):
    def shown(**variables):
        return (
            CliRunner(env=TERMINAL | variables).invoke(cli, ["show", str(out)], color=True).stdout
        )

    out = finished[0] / "crossfold-runs"
    assert COLOUR.search(shown())
    assert "Failed" in (plain := shown(NO_COLOR="1"))
    assert not COLOUR.search(plain)


@pytest.mark.parametrize("name", cli.commands)
def test_each_help_has_an_example_and_fits_the_width(name):
    text = CliRunner().invoke(cli, [name, "--help"]).stdout
    assert f"crossfold {name}" in text.partition("Example:")[2]
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rep", "plain,report"), ("run --time-l", "plain,--time-limit"), ("run se", "file,se")],
)
def test_the_shell_completes(typed, offered):
    variables = {
        "_CROSSFOLD_COMPLETE": "bash_complete",
        "COMP_WORDS": f"crossfold {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert CliRunner(env=variables).invoke(cli, prog_name="crossfold").stdout.split() == [offered]


def test_cautions_stand_before_any_figure_in_every_view(finished):
    safeguard = {"kind": "time", "column": "day", "reason": "Folds are by day.", "undo": "--cv x"}
    cautions = {"safeguards": [safeguard], "doubts": ["Rows repeat."]}

    def printed(*arguments):
        return json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)

    [entry] = printed("runs", str(finished[0] / "crossfold-runs"))["runs"]
    assert {key: entry[key] for key in cautions} == {"safeguards": [], "doubts": []}
    for lines in (
        views.summary(RunSummary.from_dict(finished[1] | cautions)),
        views.history({"runs": [entry | cautions] * 2}),
        views.plan(printed("plan", "sklearn:iris") | cautions),
        views.folds(printed("folds", "sklearn:iris") | cautions),
    ):
        text = "\n".join(line.lead + line.text for line in lines)
        first_figure = re.search(r"\d\.\d|Candidates", text).start()
        for told in ("Doubt: Rows repeat.", "Safeguard: Folds are by day. To undo: --cv x"):
            assert text.count(told) == 1
            assert text.index(told) < first_figure
