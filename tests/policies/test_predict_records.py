"""`predict` with a policy file and a table of records."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from code_prompting.policies import CaseTable, load_policy
from code_prompting.policies.cells import UNKNOWN
from code_prompting.tables.sources import open_rows
from code_prompting.tables.writing import write_rows

EXAMPLE = Path(__file__).parents[2] / "examples" / "relocation"
POLICY = EXAMPLE / "relocation.policy"


def rows_of(path):
    return [cells for _, cells, _ in open_rows(path)]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_each_format_gets_a_column_for_each_outcome(cli, suffix):
    cases = rows_of(EXAMPLE / "cases.csv")
    write_rows(f"in{suffix}", [{k.upper(): v for k, v in list(case.items())[:-2]} for case in cases])
    summary = cli("predict", POLICY, f"in{suffix}", "--out", "out.jsonl", "--json").json
    assert summary["status"] == {"decided": 19, "undecided": 1}
    assert [(row["eligible"], row["allowance"]) for row in rows_of("out.jsonl")] == [
        (case["eligible"] == "yes", json.loads(case["allowance"] or "null")) for case in cases
    ]


def test_a_bad_cell_costs_only_its_row_and_is_named(cli):
    Path("in.csv").write_text("Contract,km,eligible\nagency,,?\npermanent,far,?\npermanent,90,?\n")
    result = cli("predict", POLICY, "in.csv", "--out", "out.csv", "--column", "distance_km=km", "--explain")
    assert "row 3: distance_km: 'far' cannot be read" in result.stderr
    assert "no column for moved_on" in result.stderr
    with Path("out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["eligible"], row["predicted_eligible"], row["status"]) for row in rows] == [
        *[("?", "False", "decided"), ("?", "", "invalid"), ("?", "", "missing")]
    ]
    assert rows[0]["sources"] == "Agency staff cannot claim."
    assert rows[2]["note"].startswith("Needs moved_on, claimed_on")


def test_a_broken_line_costs_only_its_row(cli):
    Path("in.jsonl").write_text('{}\n{"contract": \n{"contract": "agency", "status": "mine"}\n')
    cli("predict", POLICY, "in.jsonl", "--out", "out.jsonl")
    rows = rows_of("out.jsonl")
    assert [row["status"] for row in rows] == ["missing", "invalid", "decided"]
    assert rows[2]["given_status"] == "mine"


@pytest.mark.parametrize(
    ("table", "advice"),
    [("name,town\nAl,Ely\n", "--column FACT=COLUMN"), ("children,children\n1,2\n", "2 columns named")],
)
def test_a_table_that_does_not_suit_the_policy_is_refused(cli, table, advice):
    Path("in.csv").write_text(table)
    assert advice in " ".join(cli("predict", POLICY, "in.csv", "--out", "out.csv", code=2).stderr.split())
    assert not Path("out.csv").exists()


def test_a_last_row_of_totals_is_kept_but_not_decided(cli):
    policy_file("  pay: float")
    Path("in.csv").write_text("name,town,pay\nTotal,,4\nAl,Ely,9\nTotal,,13\n")
    *cases, total = predicted(cli, "in.csv")
    assert cases == [4, 9] and "a row of totals" in total


def test_records_are_decided_without_importing_dspy(tmp_path):
    command = ["-X", "importtime", "-m", "code_prompting.cli", "predict", POLICY, EXAMPLE / "cases.csv"]
    done = subprocess.run(
        [sys.executable, *command, "--out", tmp_path / "out.csv"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "code_prompting.policies" in done.stderr
    assert " dspy" not in done.stderr


def policy_file(fields, result="c.pay", kind="float", classes=""):
    Path("p.policy").write_text(
        f"{classes}class Case:\n{fields}\ndef result(c: Case) -> {kind}:\n  return {result}\n"
    )


def predicted(cli, table, *flags):
    """Each row's result, or else its note."""
    cli("predict", "p.policy", table, "--out", "out.jsonl", "--overwrite", *flags)
    return [row["note"] if row["result"] is None else row["result"] for row in rows_of("out.jsonl")]


def test_a_mistyped_cell_changes_no_other_row(cli):
    policy_file("  pay: float")
    Path("in.csv").write_text('id,pay\n1,"$61,000"\n2,"$7,50"\n3,2.125\n')
    first, second, third = predicted(cli, "in.csv")
    assert (first, third) == (61000, 2.125) and "comma" in second


@pytest.mark.parametrize("table", ["id;pay\n1;2.375\n2;9\n", 'tip,pay\n"0,5",2.375\n1,9\n'])
def test_the_user_settles_a_number_with_two_readings(cli, table):
    policy_file("  pay: float")
    Path("in.csv").write_text(table)
    doubt, plain = predicted(cli, "in.csv")
    assert "--decimal-mark" in doubt and plain == 9
    assert predicted(cli, "in.csv", "--decimal-mark", "comma") == [2375, 9]
    assert predicted(cli, "in.csv", "--decimal-mark", "point") == [2.375, 9]


def test_the_user_settles_a_date_with_two_readings(cli):
    policy_file("  born: date", "c.born", "date")
    Path("in.csv").write_text("id,born\n1,03/04/2001\n2,30/04/2001\n3,03/04/01\n")
    doubt, plain, short = predicted(cli, "in.csv")
    assert "--date-order" in doubt and plain == "2001-04-30" and "cannot be read" in short
    assert predicted(cli, "in.csv", "--date-order", "day-first")[:2] == ["2001-04-03", "2001-04-30"]
    assert predicted(cli, "in.csv", "--date-order", "month-first")[0] == "2001-03-04"


def test_a_named_column_replaces_the_one_with_the_facts_own_title(cli):
    policy_file("  net_pay: float", "c.net_pay")
    Path("in.csv").write_text("Pay,Net Pay,Ref\n5,7,x\n")
    assert predicted(cli, "in.csv") == [7]
    assert predicted(cli, "in.csv", "--column", "net_pay=Pay") == [5]
    (row,) = rows_of("out.jsonl")
    assert (row["Ref"], row["policy"]) == ("x", load_policy("p.policy").digest)


def test_a_table_without_headings_is_read_by_number(cli):
    policy_file("  pay: float")
    Path("in.csv").write_text("Ada,12\nBo,30\n")
    assert "--column pay=1" in cli("predict", "p.policy", "in.csv", "--out", "o.csv", code=2).stderr
    assert predicted(cli, "in.csv", "--column", "pay=2") == [12, 30]
    Path("in.csv").write_text("open,12\nresult,30\n")
    assert predicted(cli, "in.csv", "--column", "pay=2") == [12, 30]
    Path("in.csv").write_text("Name,1,2\nAda,7,9\n")
    unclear = cli("predict", "p.policy", "in.csv", "--out", "o.csv", "--column", "pay=2", code=2)
    assert "column_2" in unclear.stderr
    assert predicted(cli, "in.csv", "--column", "pay=column_2") == [1, 7]


@pytest.mark.parametrize(
    "headings",
    [
        "Ref,Tenant,,Co-signer,,Rent\n,Pay,Age,Pay,Age,",
        "Spring cases\n,Tenant,Tenant,Co-signer,Co-signer,\nRef,Pay,Age,Pay,Age,Rent",
    ],
)
def test_two_rows_of_headings_name_records(cli, headings):
    fields = "  tenant: Person\n  co_signer: Person\n  rent: int"
    policy_file(
        fields, "c.tenant.pay + c.co_signer.age + c.rent", classes="class Person:\n  pay: int\n  age: int\n"
    )
    Path("in.csv").write_text(f"{headings}\nx,100,1,2,30,4\n")
    assert predicted(cli, "in.csv") == [134]
    policy_file("  tenant_pay: int\n  co_signer_pay: int", "c.tenant_pay + c.co_signer_pay")
    assert predicted(cli, "in.csv") == [102]


def test_a_number_in_a_workbook_is_its_value(cli):
    policy_file("  pay: float")
    formats = ['0,"k"', '"£"0.00,,"m"', '0"k"', '0.00" CR"', '"€"0.000', '0" kg"', "General", "0.00E+00"]
    values = [250000, 3400000, 250, 12, 1.259, 7, 2.125, 1500]
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "pay")
        for row, (code, value) in enumerate(zip(formats, values, strict=True), 1):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))
    assert predicted(cli, "in.xlsx") == predicted(cli, "in.xlsx", "--decimal-mark", "comma") == values


def test_a_formula_that_was_never_worked_out_is_no_value(cli):
    policy_file("  pay: float")
    with xlsxwriter.Workbook("zeros.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["pay", "=2+3", 0])
        sheet.write_formula(3, 0, "=2+3", None, 5)
    book = openpyxl.Workbook()
    for cell in ("pay", "=2+3", 0, 5):
        book.active.append([cell])
    book.save("empty.xlsx")
    for table in ("zeros.xlsx", "empty.xlsx"):
        unsaved, *values = predicted(cli, table)
        assert "no saved value" in unsaved and values == [0, 5]


def test_a_servers_log_is_a_table(cli):
    policy_file("  pay: float\n  tip: float", "c.pay + c.tip")
    lines = [
        {"id": "r-1", "policy": "abc", "facts": {"pay": 2, "tip": "1"}, "outcomes": {"result": 4}},
        {"id": "r-2", "policy": "abc", "facts": {"pay": 2}, "skipped": ["tip"], "outcomes": {"result": None}},
    ]
    Path("serve.log").write_text("\nWarning: slow\n".join(["Serving p.policy", *map(json.dumps, lines)]))
    assert predicted(cli, "serve.log")[0] == 3
    assert [(row["id"], row["status"]) for row in rows_of("out.jsonl")] == [
        ("r-1", "decided"),
        ("r-2", "missing"),
    ]
    assert [(row.facts["tip"], row.decided) for row in CaseTable("serve.log", load_policy("p.policy"))] == [
        ("1", {"result": 4}),
        (UNKNOWN, {}),
    ]


def test_a_book_presumes_for_an_empty_cell_and_not_for_an_unknown_one(cli):
    Path("book").mkdir()
    Path("book/facts.policy").write_text("# policy 2\nclass Case:\n  age: int\n  is_student: bool = False\n")
    Path("book/fares.policy").write_text(
        "# policy 2\ndef is_free(c: Case) -> bool:\n  return c.age < 5 or c.is_student\n"
    )
    Path("in.csv").write_text("age,is_student\n3,\n30,\n30,n/a\n")
    cli("predict", "book", "in.csv", "--out", "out.parquet")
    rows = rows_of("out.parquet")
    assert [(row["is_free"], row["status"]) for row in rows] == [
        *[(True, "decided"), (False, "presumed"), (None, "missing")]
    ]
    assert "is_student" in rows[1]["note"] and rows[1]["policy"] == load_policy("book").digest
