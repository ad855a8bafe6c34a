"""What keyprint export writes, opened with the programs that analysts use."""

import subprocess

import duckdb
import pandas as pd
import pytest


@pytest.mark.parametrize("topic", ["keystrokes", "windows", "scores", "alerts"])
def test_every_format_holds_the_same_table(keyprint, data, tmp_path, topic):
    readers = {"csv": pd.read_csv, "jsonl": lambda path: pd.read_json(path, lines=True), "parquet": pd.read_parquet}
    tables = []
    for ending, read in readers.items():
        path = tmp_path / f"table.{ending}"
        subprocess.run([keyprint, "export", "--data", data, "--topic", topic, "--out", path], check=True)
        tables += [read(path), duckdb.sql(f"from '{path}'").df()]
    assert len(tables[0]) >= (8 * 1420 if topic == "keystrokes" else 1)
    for table in tables:
        assert list(table.columns) == list(tables[0].columns)
        assert list(table["user"]) == list(tables[0]["user"])
        numbers = tables[-1].select_dtypes("number")
        pd.testing.assert_frame_equal(table[numbers.columns], numbers, check_dtype=False)
    assert all(pd.api.types.is_datetime64_any_dtype(table["time"]) for table in tables[-2:])
