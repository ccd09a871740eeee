import pandas as pd
import pytest

from lird_tf import InputError, flags
from lird_tf.cli.output import Output
from lird_tf.options import Options

TABLE = pd.DataFrame({"item": ["=1+1", "a\tb,c", "é"], "score": [-0.5, 2.0, 3.25]})
INERT = TABLE.assign(item=["'=1+1", "a\tb,c", "é"])


@pytest.mark.parametrize(
    ("name", "read", "expected"),
    [
        ("a.csv", pd.read_csv, INERT),
        ("a.CSV.gz", pd.read_csv, INERT),
        ("a.csv.zip", pd.read_csv, INERT),
        ("a.tsv", pd.read_table, INERT),
        ("a.parquet", pd.read_parquet, TABLE),
        ("a.jsonl.xz", lambda path: pd.read_json(path, lines=True), TABLE),
    ],
)
def test_the_name_gives_the_format_and_no_other_file_is_touched(tmp_path, name, read, expected):
    (other := tmp_path / f"{name}.part").write_text("mine")
    Output.of(Options(output=str(tmp_path / name))).write(TABLE)
    pd.testing.assert_frame_equal(read(tmp_path / name), expected)
    assert (other.read_text(), len(list(tmp_path.iterdir()))) == ("mine", 2)


@pytest.mark.parametrize("name", ["lists", "a.xlsx", "a.gz", "a.parquet.gz"])
def test_a_name_that_gives_no_format_is_refused(name):
    with pytest.raises(InputError, match="cannot tell how to write"):
        Output.of(Options(output=name))
    assert Output.of(Options(output=name, format="csv")).form == "csv"


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output.of(Options(output=str(tmp_path / "a.csv")))
    output.path.write_text("mine")
    with pytest.raises(InputError, match="appeared meanwhile"):
        output.write(TABLE)
    assert output.path.read_text() == "mine"


def test_check_takes_an_output_and_no_run():
    command = flags.parse(["--mode=check", "--log=a.csv", "--output=b.csv"])
    assert (command.mode, command.run_dir, command.options.output) == ("check", "", "b.csv")
