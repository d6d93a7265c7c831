"""Deciding many rows: on several cores, in a polars frame, in Arrow batches, and on Spark."""

import re
import runpy
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

from code_prompting.policies import (
    CaseTable,
    Policy,
    decide_batches,
    decide_frame,
    decide_table,
    decided_schema,
)
from code_prompting.support import InputError
from code_prompting.tables.writing import write_rows

ROOT = Path(__file__).parents[2]
POLICY = Policy("""
class Rider:
    age: int

class Case:
    rider: Rider
    stops: list[int]
    bought: date

def fare(c: Case) -> float:
    return 0 if c.rider.age < 5 else 0.1 * sum(c.stops)

def band(c: Case) -> Literal["child", "adult"]:
    return "child" if c.rider.age < 18 else "adult"

def valid_from(c: Case) -> date:
    return c.bought
""")
DAY = date(2025, 3, 4)
FRAME = pl.DataFrame(
    {
        "id": ["a", "b", None],
        "rider": [{"age": 3}, {"age": 40}, None],
        "stops": [[9], [1, 2], None],
        "bought": [DAY, DAY, None],
    }
)


@pytest.mark.parametrize(("given", "out"), [("in.jsonl", "out.json"), ("in.csv", "out.csv")])
def test_workers_write_what_one_process_writes(tmp_path, given, out):
    rows = [
        {"id": n, "rider.age": n % 70 if n % 400 else "old", "stops": [n], "bought": DAY} for n in range(1300)
    ]
    write_rows(tmp_path / given, rows)
    made = []
    for workers in (1, 2):
        summary = decide_table(CaseTable(tmp_path / given, POLICY), tmp_path / out, workers=workers)
        made.append((summary, (tmp_path / out).read_bytes()))
    assert made[0] == made[1]
    assert made[1][0].status == {"decided": 1296, "invalid": 4}


def test_a_frame_keeps_its_rows_and_gains_typed_columns():
    decided = decide_frame(POLICY, FRAME)
    assert decided.select(FRAME.columns).equals(FRAME)
    assert decided.select("fare", "band", "valid_from", "status").rows() == [
        (0, "child", DAY, "decided"),
        (0.3, "adult", DAY, "decided"),
        (None, None, None, "missing"),
    ]
    assert set(decided["policy"]) == {POLICY.digest}
    assert decide_frame(POLICY, FRAME.clear()).schema == decided.schema


def test_every_batch_has_the_schema_that_was_foretold():
    table = FRAME.rename({"bought": "day"}).to_arrow()
    options = {"columns": {"bought": "day"}, "explain": True}
    batches = list(decide_batches(POLICY, table.to_batches(max_chunksize=1), **options))
    assert [batch.schema for batch in batches] == [decided_schema(POLICY, table.schema, **options)] * 3
    assert pa.Table.from_batches(batches)["valid_from"].to_pylist() == [DAY, DAY, None]
    with pytest.raises(InputError, match="No column of the frame is a fact"):
        decide_frame(POLICY, FRAME.select("id"))


def test_the_documented_job_runs_on_spark(tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    Path("rules.policy").write_text(POLICY.source)
    FRAME.write_parquet("cases.parquet")
    page = (ROOT / "docs" / "how-to" / "many-rows.md").read_text(encoding="utf-8")
    (job,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    Path("job.py").write_text(job)
    with sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate():
        runpy.run_path("job.py")
    decided = pl.read_parquet("decided.parquet/*.parquet")
    assert decided.rows() == decide_frame(POLICY, FRAME).rows()
