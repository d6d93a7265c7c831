import json
import tracemalloc
import zipfile
from dataclasses import replace
from datetime import date

import pytest
import xlsxwriter

from code_prompting.policies import Policy
from code_prompting.support import InputError
from code_prompting.tables.sources import open_rows
from code_prompting.tables.writing import write_rows
from code_prompting.tasks import load_task, read_table, split_task

TRIPS = [
    {"rider": {"age": 30 + n, "card": None}, "bags": [{"kg": n}], "zone": "north", "free": n % 2 == 0}
    for n in range(6)
]


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.md").write_text("Riders of an even age travel free.")
    return tmp_path / "policy.md"


def answered(*answers):
    return [
        {"document": "Pay.", "question": f"Case {n}?", "answer": answer} for n, answer in enumerate(answers)
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet"])
def test_the_columns_that_are_left_become_the_scenario(tmp_path, policy, suffix):
    write_rows(tmp_path / f"trips.{suffix}", TRIPS)
    data = load_task(
        tmp_path / f"trips.{suffix}", document=policy, question="Free?", columns={"answer": "free"}
    )
    first = data.parts["all"][0]
    assert (first.question, first.answer, data.task.labels) == ("Free?", "yes", ("yes", "no"))
    assert first.scenario == "- rider.age: 30\n- rider.card: none\n- bags 1 of 1: kg = 0\n- zone: north"
    assert first.facts == {"rider": {"age": 30, "card": None}, "bags": [{"kg": 0}], "zone": "north"}
    assert "facts" not in first.inputs()
    assert first.identity() == replace(first, facts=None).identity()


def test_scenario_columns_add_up_on_the_command_line(cli, policy):
    write_rows("trips.jsonl", TRIPS)
    given = (
        "data",
        "trips.jsonl",
        "--document",
        policy,
        "--question",
        "Free?",
        "--column",
        "answer=free",
        "--json",
    )
    chosen = cli(*given, "--column", "scenario=zone", "--column", "scenario=bags", "--dialect", "logic").json
    assert chosen["rows"][1]["scenario"] == "- zone: north\n- bags 1 of 1: kg = 1"
    assert chosen["dialect"] == "logic"
    assert "rider" not in cli(*given, "--column", "ignore=rider").json["rows"][0]["scenario"]
    assert "given 2 times" in cli(*given, "--column", "answer=zone", code=2).output
    assert "only to answers that are numbers" in cli(*given, "--tolerance", "1", code=2).output


def test_remarks_on_the_outcome_stay_out_of_the_scenario(policy):
    rows = [{"age": 3, "Explanation": "Too young."}]
    assert read_table(rows, document=policy, question="Free?").problems[0].scenario == "- age: 3"


@pytest.mark.parametrize(
    ("written", "kind", "unit", "read"),
    [
        ([34, 43, 43, 0], "number", "", ["34", "43", "43", "0"]),
        (["$1,250", "75 dollars", "$13.10"], "number", "$", ["1250", "75", "13.1"]),
        (["1 week", "4 weeks", "3"], "number", "weeks", ["1", "4", "3"]),
        (["１２．５", "7"], "number", "", ["12.5", "7"]),
        ([date(2024, 3, 5), "6 March 2024"], "date", "", ["2024-03-05", "2024-03-06"]),
        ([1, 0, 1], "label", "", ["1", "0", "1"]),
        (["01", "02", "01"], "label", "", ["01", "02", "01"]),
        ([1, 2, 1, 2, "refer"], "label", "", ["1", "2", "1", "2", "refer"]),
        (["4 weeks", "3 days"], "span", "", [("4 weeks",), ("3 days",)]),
    ],
)
def test_the_kind_of_answer_is_inferred(written, kind, unit, read):
    data = load_task(answered(*written))
    assert (data.task.answers, data.task.unit) == (kind, unit)
    assert [problem.answer for problem in data.parts["all"]] == read


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([10, 20, 30, 40, "5O"], "row 5.*'5O' is not a number"),
        ([10, 20, 30, 40, "ask"], "row 5.*'ask' is not a number"),
        (["01/02/2024", "25/04/2024"], "row 1.*two readings.*--date-order"),
        (["1.250", "7,5"], "row 1.*two readings.*--decimal-mark"),
        (["1,5", "2.5", "1.250"], "row 3.*two readings"),
    ],
)
def test_an_unclear_value_is_not_guessed(written, message):
    with pytest.raises(InputError, match=message):
        load_task(answered(*written))


def test_stated_numbers_share_one_unit():
    with pytest.raises(InputError, match="row 3.*'3 days' is not a number in weeks"):
        load_task(answered("4 weeks", "2 weeks", "3 days"), answers="numbers")


def test_a_record_is_read_as_its_table_writes_values_and_shown_as_it_is():
    rows = [
        {"document": "Bills are paid.", "bill": "1.000", "sent": "01/04/2024", "answer": "yes"},
        {"document": "Bills are paid.", "bill": "12,5", "sent": "25/04/2024", "answer": "no"},
    ]
    notation = {"decimal_mark": "comma", "date_order": "day-first"}
    first = load_task(rows, question="Is it paid?", **notation).parts["all"][0]
    policy = Policy("class Case:\n  bill: int\n  sent: date\ndef due(c: Case) -> int:\n  return c.bill")
    assert policy.read_facts(first.facts) == {"bill": 1000, "sent": date(2024, 4, 1)}
    assert load_task(answered("1.250", "7,5"), **notation).parts["all"][0].answer == "1250"
    assert first.scenario == "- bill: 1.000\n- sent: 01/04/2024"


def test_a_row_of_totals_is_no_case(tmp_path, policy):
    (tmp_path / "fares.csv").write_text("zone,day,answer\nnorth,Monday,4\nsouth,Friday,9\nTotal,,13\n")
    data = load_task(tmp_path / "fares.csv", document=policy, question="What is the fare?")
    assert [problem.answer for problem in data.parts["all"]] == ["4", "9"]
    assert "row 4 is a total" in data.warnings[-1]


def test_numbers_are_not_misspellings_or_classes():
    assert not any("misspelling" in w for w in load_task(answered(43, 43, 34), answers="labels").warnings)
    data = load_task(answered(*range(100, 160)), tolerance="2%")
    assert not data.warnings
    assert data.task.is_correct("100", "102")
    splits = split_task(data)
    assert min(len(splits.train), len(splits.dev), len(splits.test)) >= 10


@pytest.mark.parametrize(
    ("table", "answer", "kind", "count"),
    [
        ("airline/records.jsonl", "total_cost", "number", 200),
        ("airline/cases.jsonl", "answer", "number", 200),
        ("loan/records.jsonl", "eligibility", "label", 600),
        ("time-off/records.csv", "vacation_weeks", "number", 700),
    ],
)
def test_published_cases_load_as_they_are(reference_data, table, answer, kind, count):
    path = reference_data / "policies" / table
    if not path.exists():
        pytest.skip("the test data has no policies/ folder")
    data = load_task(
        path, document=next(path.parent.glob("policy.*")), question="?", columns={"answer": answer}
    )
    assert (data.task.answers, len(data.parts["all"])) == (kind, count)
    assert not any(f"- {answer}:" in p.scenario or "disputed" in p.scenario for p in data.parts["all"])


def test_excel_cells_read_as_they_look(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "fares.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zone", "value"])
        sheet.merge_range("A2:A5", "north")
        formats = {"0.0%": 0.075, '"$"#,##0': 1250.5, "00000": 2134, "d mmm yy": 45356}
        for row, (code, value) in enumerate(formats.items(), 1):
            sheet.write(row, 1, value, book.add_format({"num_format": code}))
    assert [row.cells for row in open_rows(tmp_path / "fares.xlsx")] == [
        {"zone": "north", "value": value} for value in ("7.5%", "$1250.5", "02134", "2024-03-05")
    ]
    table = read_table(tmp_path / "fares.xlsx", document="Fares vary by zone.", question="How much?")
    assert table.frame["value"][0] == "7.5%"


@pytest.mark.parametrize("own_sheet", [True, False])
def test_a_stray_cell_is_named_or_passed_over(tmp_path, own_sheet):
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        cases, notes = book.add_worksheet(), book.add_worksheet()
        cases.write_row(0, 0, ["document", "question", "answer"])
        cases.write_row(1, 0, ["Pay.", "Must I?", "yes"])
        notes.write(0, 0, "Notes")
        (cases if own_sheet else notes).write("XFD1048576", "x")
    if own_sheet:
        with pytest.raises(InputError, match="XFD1048576"):
            load_task(tmp_path / "stray.xlsx")
    else:
        assert load_task(tmp_path / "stray.xlsx").parts["all"][0].answer == "yes"


def test_opendocument_sheets(tmp_path):
    def cell(text, more=""):
        return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"

    rows = [
        cell("zone") + cell("rate"),
        cell("north", 'table:number-rows-spanned="2"')
        + cell("8%", 'office:value-type="percentage" office:value="0.075"'),
        "<table:covered-table-cell/>"
        + cell("1.250,50 €", 'office:value-type="currency" office:value="1250.5"'),
        '<table:table-cell table:number-columns-repeated="16383"/>' + cell("x"),
    ]
    names = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    *body, stray = (f"<table:table-row>{row}</table:table-row>" for row in rows)
    gap = '<table:table-row table:number-rows-repeated="1048572"/>'
    with zipfile.ZipFile(tmp_path / "rates.ods", "w") as archive:
        archive.writestr("content.xml", f"<table:table {names}>{''.join(body)}{gap}{stray}</table:table>")
    first, second, last = open_rows(tmp_path / "rates.ods")
    assert [first.cells, second.cells] == [{"zone": "north", "rate": rate} for rate in ("7.5%", "1250.5 €")]
    assert "XFD1048576" in last.fault


def test_rows_are_streamed(tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.jsonl"
    write_rows(source, ({"id": str(n), "note": "x" * 20000} for n in range(1000)))
    tracemalloc.start()
    write_rows(out, (row.cells for row in open_rows(source)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < source.stat().st_size / 4
    assert json.loads(out.read_text().splitlines()[-1])["id"] == "999"


def test_merged_headings_name_the_records_of_a_task(tmp_path, policy):
    with xlsxwriter.Workbook(tmp_path / "lets.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, title in {"A1:B1": "Tenant", "C1:D1": "Partner", "E1:E2": "answer"}.items():
            sheet.merge_range(cells, title)
        sheet.write_row(1, 0, ["Age", "Pay", "Age", "Pay"])
        sheet.write_row(2, 0, [30, 5, 31, 6, "yes"])
    (problem,) = load_task(tmp_path / "lets.xlsx", document=policy, question="May they?").parts["all"]
    assert problem.facts == {"Tenant.Age": "30", "Tenant.Pay": "5", "Partner.Age": "31", "Partner.Pay": "6"}


def test_a_task_without_headings_is_read_by_number(tmp_path, policy):
    (tmp_path / "plain.csv").write_text("I am 30.,Free?,yes\nI am 3.,Free?,no\n")
    data = load_task(
        tmp_path / "plain.csv", document=policy, columns={"scenario": 1, "question": 2, "answer": 3}
    )
    assert [(p.scenario, p.answer) for p in data.parts["all"]] == [("I am 30.", "yes"), ("I am 3.", "no")]
