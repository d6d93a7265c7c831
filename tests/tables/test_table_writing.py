import csv
import zipfile

import polars as pl
import pytest

from code_prompting.support import InputError
from code_prompting.support.spellings import Spelled
from code_prompting.tables.sources import open_rows
from code_prompting.tables.writing import write_rows
from code_prompting.tasks import check_table_path, read_table, write_table

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1", " =1", "\n=1", "＝1"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "Question": ['Is "£5", or\nso; enough?', "多少？"],
            "document": ["Pay\tfirst.", "https://example.org"],
            "id": [7, 12345678901234567],
            "spans": [["a", "b"], []],
            "scan": [b"x", None],
            "score": [float("nan"), None],
        }
    )
    write_table(frame, tmp_path / f"out.{suffix}")
    table = read_table(tmp_path / f"out.{suffix}")
    assert table.frame.columns == frame.columns
    assert table.problems == read_table(frame).problems


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_delimited_text_holds_no_formula(tmp_path, suffix, delimiter):
    write_table(pl.DataFrame({"=head": [*FORMULAS, "-5", "a=b"]}), tmp_path / f"out.{suffix}")
    with (tmp_path / f"out.{suffix}").open(newline="", encoding="utf-8") as file:
        cells = [cell for (cell,) in csv.reader(file, delimiter=delimiter)]
    assert cells == [*(f"'{text}" for text in ["=head", *FORMULAS]), "-5", "a=b"]


def test_a_workbook_holds_no_formula_and_keeps_the_text(tmp_path):
    frame = pl.DataFrame({"=head": [*FORMULAS, "{=1+1}", "https://example.org"]})
    write_table(frame, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"<hyperlink" not in sheet
    assert pl.read_excel(tmp_path / "out.xlsx").equals(frame)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="row 2, column 'document'.*32,767"):
        write_table(pl.DataFrame({"document": ["a" * 40_000]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.docx", "folder.csv", "file/out.csv"])
def test_a_bad_path_is_known_up_front(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=name):
        check_table_path(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_any_text_can_be_written(tmp_path, suffix):
    rows = [{"half": "a\ud800", "scan": b"\xff", "rate": Spelled.of("7%"), "deep": {"x": [float("inf")]}}]
    write_rows(tmp_path / f"out.{suffix}", rows)
    (row,) = open_rows(tmp_path / f"out.{suffix}")
    assert (row.cells["half"][0], row.cells["rate"]) == ("a", "7%")


def test_a_file_that_another_program_holds_open_is_named_and_kept(tmp_path, monkeypatch):
    def held_open(*_):
        raise PermissionError(13, "Access is denied")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("pathlib.Path.replace", held_open)
    with pytest.raises(InputError, match=r"out\.csv.*Close it"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "out.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
