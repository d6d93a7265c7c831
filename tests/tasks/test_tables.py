import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings, strategies as st

from code_prompting.support import InputError
from code_prompting.tasks import Problem, load_task, match_label, read_document, read_table

POLICY = 'Members pay £1,250.50; guests don’t.\nSee "Fees".'
HEADER = ["document", "scenario", "question", "answer"]
ROWS = [[POLICY, f"I am {20 + n}, a member.", "Must I pay?", ["yes", "no"][n % 2]] for n in range(6)]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CLEAN = {"all": [Problem(id=str(index), **record) for index, record in enumerate(RECORDS)]}


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return file.getvalue()


def answered(*answers, **columns):
    return [
        {"document": POLICY, "question": f"Case {index}?", "answer": answer}
        | {name: values[index] for name, values in columns.items()}
        for index, answer in enumerate(answers)
    ]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


TITLED = [[], ["Decided cases, spring"], [], HEADER, *ROWS[:3], ["", " ", ""], HEADER, *ROWS[3:], []]
LINES = "\n".join(map(json.dumps, RECORDS))
SAVED = {
    "plain.csv": delimited([HEADER, *ROWS]),
    "semicolons.CSV": "\ufeffsep=;\r\n" + delimited([HEADER, *ROWS], delimiter=";"),
    "windows.csv": delimited([HEADER, *ROWS], lineterminator="\n").replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": delimited([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "titled.tsv": delimited(TITLED, delimiter="\t"),
    "reversed.csv": delimited(
        [[*(f" {cell.upper()}" for cell in HEADER[::-1]), ""], *(r[::-1] for r in ROWS)]
    ),
    "padded.csv": delimited([HEADER, *([cell.replace(" ", "\xa0") + " " for cell in row] for row in ROWS)]),
    "titled.xlsx": workbook(Notes=[["Read me"]], Cases=TITLED, Blank=[]),
    "booleans.xlsx": workbook(Cases=[HEADER, *([*row[:3], row[3] == "yes"] for row in ROWS)]),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}),
    "columns.json": json.dumps({name: dict(enumerate(r[name] for r in RECORDS)) for name in HEADER}),
    "lines.json": LINES,
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\r"),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(saved, name):
    data = load_task(saved(name, SAVED[name]))
    assert (data.parts, data.warnings, data.task.labels) == (CLEAN, (), ("yes", "no"))


def test_objects_in_memory():
    import datasets
    import dspy

    dataset = datasets.Dataset.from_list(RECORDS).class_encode_column("answer")
    examples = [dspy.Example(**record).with_inputs("question") for record in RECORDS]
    for source in (RECORDS, pl.DataFrame(RECORDS), dataset, examples):
        assert load_task(source).parts == CLEAN
    with pytest.raises(InputError, match="Cannot read rows from this int"):
        load_task(7)


def test_a_hugging_face_dataset_keeps_its_splits(saved, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / ".cache")
    saved("train.csv", delimited([HEADER, *ROWS[:4]]))
    saved("validation.csv", delimited([HEADER, *ROWS[4:]]))
    assert load_task(f"hf:{tmp_path}").parts == {"train": CLEAN["all"][:4], "dev": CLEAN["all"][4:]}
    with pytest.raises(InputError, match="Cannot read hf:.*#other"):
        load_task(f"hf:{tmp_path}#other")


def test_mapped_columns_and_one_policy_for_all_rows(saved):
    table = saved("cases.csv", delimited([["Facts", "question", "Outcome"], *(row[1:] for row in ROWS)]))
    policy = saved("policy.md", POLICY)
    data = load_task(table, columns={"scenario": "facts", "answer": "Outcome"}, document=policy)
    assert data.parts == CLEAN
    assert (
        "--column scenario=" in load_task(table, columns={"answer": "Outcome"}, document=policy).warnings[0]
    )
    with pytest.raises(InputError, match="no column 'document'.*'Facts'.*--document FILE"):
        load_task(table)
    with pytest.raises(InputError, match="no column 'Outcom'.*--column answer=Outcome"):
        load_task(table, columns={"answer": "Outcom"})
    with pytest.raises(InputError, match="must be one of document"):
        load_task(table, columns={"Facts": "scenario"})


def test_html_keeps_its_structure_and_loses_its_furniture(saved):
    page = "<title>T</title><nav>Home</nav><script>x()</script><h1>Fees</h1><p>Pay\n<a href='/'>&pound;5</a>"
    assert (
        read_document(saved("p.HTML", page + ":</p><ul><li>yearly<li>in cash</ul>"))
        == "# Fees\n\nPay £5:\n\n- yearly\n- in cash"
    )


def test_history_as_a_list():
    history = [{"question": "Adult?", "answer": True}, ["Local?", "No"], "Q: Member? A: Yes"]
    (problem,) = read_table(answered("yes", history=[history])).problems
    assert problem.history == "Q: Adult? A: True\nQ: Local? A: No\nQ: Member? A: Yes"


def test_spellings_of_a_label_are_one():
    data = load_task(answered("Yes", "yes ", "TRUE", True, "No.", False, "n"))
    assert [problem.answer for problem in data.parts["all"]] == ["yes"] * 4 + ["no"] * 3
    labels = ["not eligible", "a+", "a-", "1", "-1"]
    texts = ["Not_Eligible", "A-", "1.0", "-1", "Barred", "eligible"]
    matched = [match_label(text, labels, {"barred": "not eligible"}) for text in texts]
    assert matched == ["not eligible", "a-", "1", "-1", "not eligible", None]


@pytest.mark.parametrize(
    ("labels", "truth"),
    [
        (["refer", "Ineligible", "Eligible"], ["eligible", "ineligible", "refer"]),
        (["not covered", "covered"], ["covered", "not covered"]),
        ([0, 1], ["1", "0"]),
        (["no", "not enough information", "yes"], ["yes", "no", "not enough information"]),
        (["gold", "silver", "bronze"], []),
        (["yes", "no", "partly"], []),
    ],
)
def test_truth_is_inferred_only_where_plain(labels, truth):
    data = load_task(answered(*labels * 3))
    assert (list(data.task.truth.values()), data.warnings) == (truth, ())


def test_stated_truth():
    rows = answered(*["green", "red"] * 3)
    assert load_task(rows, truth=["Green", "RED"]).task.truth == {"true": "green", "false": "red"}
    with pytest.raises(InputError, match="'blue', which is not a label"):
        load_task(rows, truth=["green", "blue"])


def test_spans():
    data = load_task(answered("Ten days", "a hat | a coat", "TRUE", "unanswerable", ["£5"], []))
    spans = [("Ten days",), ("a hat", "a coat"), ("yes",), (), ("£5",), ()]
    assert (data.task.labels, data.task.metric, [p.answer for p in data.parts["all"]]) == ((), "f1", spans)
    varied = answered("yes", "no", "£5", "ten days", "the office", "in May")
    assert load_task(varied).task.labels == ()
    assert len(load_task(varied, answers="labels").task.labels) == 6


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        (answered(*["yes", "no"] * 3, "yse"), "'yse' (row 7) may be a misspelling of 'yes'"),
        (answered(*["eligible", "ineligible"] * 3, "eligble"), "misspelling of 'eligible'"),
        (answered(*["yes", "no"] * 3, "refer"), "'refer' (row 7) is too rare"),
        (answered("yes", "yes", "yes"), "every answer is 'yes'"),
        (answered(*["yes", "no"] * 3, " "), "lack of an answer: row 7"),
        (answered(*["yes", "no"] * 3, question="abcdea"), "different answers: row 1 = row 6"),
        (answered(*["yes", "no"] * 3, id="abcdea"), "same id is used twice: row 1 = row 6"),
        (answered(*["yes", "no"] * 3, split=["train"] * 5 + ["test"]), "'yes' is missing from test"),
        (
            answered(*["yes", "no"] * 3, question="abcdaf", split=["Train"] * 4 + ["val"] * 2),
            "both sides of a split: row 1 (train) = row 5 (dev)",
        ),
    ],
)
def test_warnings(rows, warning):
    (found,) = load_task(rows).warnings
    assert warning in found


HEAD = "document,question,answer\n"
REFUSED = {
    "blank.csv": (
        "Title\n\n" + HEAD + '"a\nb",q,yes\nd,,no\n',
        "row 5, column 'question': the cell is empty",
    ),
    "blank.xlsx": (workbook(A=[[], HEADER, ["", "s", "q", "yes"]]), "row 3, column 'document'"),
    "ragged.csv": (HEAD + "Pay £1,250,q,yes\n", "row 2: column 4 holds 'yes'"),
    "quote.csv": (HEAD + 'd,q,yes\n"d,q,yes\nd,q,no\n', "row 3: its quotes"),
    "formula.csv": (HEAD + "#NAME?,q,yes\n", "row 2, column 'document': the cell is a formula that failed"),
    "twice.csv": ("document,question,answer,Answer\nd,q,yes,no\n", "columns 3 and 4"),
    "split.csv": ("split," + HEAD + "tran,d,q,yes\n", "row 2, column 'split': 'tran' is not a split"),
    "long.csv": (HEAD + "d" * 200_001 + ",q,yes\n", "row 2, column 'document' has 200,001 characters"),
    "many.csv": (HEAD + "d,q,y\n" * 200_100, "limit of 200,000"),
    "header.csv": (HEAD, "has no rows"),
    "empty.csv": ("", "is empty"),
    "binary.csv": (bytes(range(256)), "Save it as UTF-8"),
    "sheets.xlsx": (workbook(A=[HEADER, *ROWS], B=[HEADER, *ROWS]), "'A', 'B' all hold cases"),
    "damaged.xlsx": ("text", "as a workbook"),
    "damaged.parquet": ("text", "as Parquet"),
    "damaged.json": ('[\n{"question": }]', "line 2: this is not valid JSON"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "twice.jsonl": ('{"answer": "yes", "answer": "no"}', "line 1.*'answer' is given twice"),
    "cases.docx": ("text", "Save it as one of .csv"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(saved, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_task(saved(name, content))


def test_large_files_are_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="limit is 100,000,000"):
        load_task(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="limit is 2,000,000"):
        read_document(tmp_path / "huge.csv")


def test_one_bad_row_loses_no_others(saved):
    text = 'Ref,Question,document,Ref\n007,a,d,x\n2,,d\n3,"c,d\n4,e,d,x,extra\n5,"f",d\n'
    table = read_table(saved("new.csv", text))
    assert [isinstance(problem, InputError) for problem in table.problems] == [False, True, True, True, False]
    assert table.frame.columns == ["Ref", "Question", "document", "Ref_4"]
    assert table.frame["Ref"].to_list() == ["007", "2", "3", "4", "5"]

    lines = '{"document": "d", "question": "a", "n": 1}\n{oops\n7\n{"document": "d", "question": "\\ud800"}'
    table = read_table(saved("new.jsonl", lines))
    assert [isinstance(problem, InputError) for problem in table.problems] == [False, True, True, False]
    assert table.frame["n"].to_list() == [1, None, None, None]


def test_an_unquoted_cell_may_start_with_a_quotation(saved):
    (problem,) = read_table(saved("new.tsv", 'document\tquestion\n"Boat" means a canoe.\tq\n')).problems
    assert problem.document == '"Boat" means a canoe.'


def test_unlabelled_rows_are_kept_on_request():
    (problem,) = load_task([{"document": "d", "question": "q"}], labelled=False).parts["all"]
    assert problem.answer is None


CELL = st.text('ab é£,;\t|"\n', max_size=8).map(lambda text: f"x{text}x")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t|"))
def test_any_cell_survives_any_delimiter(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(delimited([("document", "question"), *rows], delimiter=delimiter).encode())
    assert [(problem.document, problem.question) for problem in read_table(path).problems] == rows


def test_each_split_may_have_a_file_of_its_own(cli, saved, tmp_path):
    train = saved("fees_train.csv", delimited([HEADER, *ROWS[:4]]))
    test = saved("fees_test.jsonl", "\n".join(map(json.dumps, RECORDS[4:])))
    data = load_task(train, test_file=test)
    assert {split: [p.id for p in part] for split, part in data.parts.items()} == {
        "train": ["train-0", "train-1", "train-2", "train-3"],
        "test": ["test-0", "test-1"],
    }
    assert load_task(tmp_path).parts == data.parts
    assert cli("data", train, "--test-file", test, "--json").json["counts"]["test"] == {"yes": 1, "no": 1}
    test.chmod(0o600)
    assert load_task(tmp_path).private
    saved("test.csv", "")
    with pytest.raises(InputError, match="hold the same split"):
        load_task(tmp_path)


def test_rows_can_be_filtered():
    rows = answered(*["yes", "no"] * 3, Topic=["Tax", "tax", "rent", "pay", "tax", "rent"], year=[1, 2] * 3)
    data = load_task(rows, where=["topic=tax", "topic=rent", "year!=2"])
    assert ([p.id for p in data.parts["all"]], data.skipped) == (["0", "2", "4"], {"left out by --where": 3})
    with pytest.raises(InputError, match="No row.*'pay', 'rent'"):
        load_task(rows, where="topic=rates")
    with pytest.raises(InputError, match="COLUMN=VALUE"):
        load_task(rows, where="subject=tax")


def test_the_rules_may_be_given_as_text_but_a_missing_file_is_not_taken_for_them():
    rows = [{"question": "Must I pay?", "answer": "yes"}]
    for text in (POLICY, "Members pay a fee.", "Members pay " * 40 + "fees"):
        assert load_task(rows, document=text).parts["all"][0].document == text
    with pytest.raises(InputError, match="does not exist"):
        load_task(rows, document="our club rules.md")


def test_a_documents_text_can_be_saved_for_correction(cli, saved):
    page = saved("page.html", "<p>Fees:<p><img src=a.png>")
    assert cli("data", "--document", page, "--save-text", "rules.md", "--json").json["not_read"]
    assert "Fees:" in page.with_name("rules.md").read_text()
