"""The page in real Chromium."""

import base64
import random
import shutil
from dataclasses import replace

import polars as pl
import pytest
from browsing import MARKUP
from reporting import CODE, run_of

from code_prompting.report import write_report
from code_prompting.results import Case, QuotedFact
from code_prompting.results.runs import case_table
from code_prompting.tasks import Problem, Task


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of 40 cases, both programs miss case 36. Text misses 37 and is unreadable on 38; the check mends 39."""
    problems = [
        Problem(
            id=f"id-{n}",
            document="Cats may enter.",
            scenario="I am a cat.",
            question=f"Case {n}?",
            answer="yes",
        )
        for n in range(40)
    ]
    text, code = ([{"output": "Answer: yes"} for _ in problems] for _ in range(2))
    text[36] = code[36] = {"output": "Answer: unknown"}
    text[37], code[37] = (
        {"output": "Whiskers matter.\n" * 60 + "Answer: no"},
        {"output": "Answer: yes", "code": CODE},
    )
    text[38], code[39] = {"output": "Bananas"}, {"output": "Answer: no", "code": CODE}
    folder = tmp_path_factory.mktemp("report")
    return write_report(run_of(folder, problems, {"text": text, "code": code}, check=True))


def listed(page):
    return [int(text.split("?")[0].split()[1]) for text in page.locator(".question").all_inner_texts()]


def test_disagreements_come_first_with_code_and_reasoning_side_by_side(visit, report):
    page = visit(report)
    assert listed(page) == [37, 38, 36, *range(12)]
    case = page.locator(".case[open]")
    assert case.locator(".keyword").all_inner_texts() == ["if", "else"]
    assert "The check confirmed the answer." in case.inner_text()
    assert "# I am a cat." in "".join(case.locator(".source").all_inner_texts())
    assert "rests on" in case.locator(".legend").inner_text()
    assert case.locator(".reply .prose").first.evaluate("(box) => box.scrollHeight <= box.clientHeight")
    left, right = (reply.bounding_box() for reply in case.locator(".reply").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    for first_new in (15, 30):
        page.get_by_role("button", name="Show more").press("Enter")
        assert (
            page.locator(".case > summary").nth(first_new).evaluate("(row) => row === document.activeElement")
        )
    assert sorted(listed(page)) == list(range(40))
    assert page.locator("#more").is_hidden()


def test_search_filters_and_matrix_cells_find_their_cases(visit, report):
    page = visit(report)
    for phrase, found in (
        ("matter WHISKERS", [37]),
        ('"matter whiskers"', []),
        ("is_cat", [37, 39]),
        ("id-21", [21]),
        ("3 id", [3]),
        ("changed check", [39]),
        ("(.*", []),
    ):
        page.get_by_label("Search").fill(phrase)
        assert listed(page) == found
    assert page.inner_text("#count") == "0 of 40 cases"
    page.get_by_role("button", name="Clear filters").click()
    for kind, found in (("disagree", [37, 38]), ("wrong", [36]), ("changed", [39])):
        page.select_option("[name=kind]", kind)
        assert listed(page) == found
    assert "The check changed no to yes." in page.inner_text(".case[open]")
    for cell, found in zip(
        page.locator("[data-program=text] td:not(.hit) a").all(), (37, 36, 38), strict=True
    ):
        cell.click()
        page.wait_for_selector(f".case[open]:has-text('Case {found}?')")
        assert listed(page) == [found]


def test_the_address_holds_the_filters_and_the_open_cases(visit, report):
    page = visit(report)
    page.select_option("[name=kind]", "right")
    page.get_by_label("Search").fill("cats enter")
    page.get_by_role("button", name="Show more").click()
    page.get_by_text("Case 0?").click()
    page.get_by_text("Case 20?").click()
    page.wait_for_url("**case=id-20")
    at_case = page.evaluate("scrollY")
    page.get_by_role("link", name="Repeat").dispatch_event("click")
    before, place = listed(page), page.evaluate("scrollY")
    page.reload()
    page.wait_for_selector(".case .body")
    assert (listed(page), page.get_by_label("Search").input_value()) == (before, "cats enter")
    assert page.locator(".case[open] .question").all_inner_texts() == ["Case 20?"]
    assert page.evaluate("scrollY") == place
    page.go_back()
    page.wait_for_function(f"() => scrollY === {at_case} && scrollY < {place}")

    page.evaluate("location.hash = 'case=id-39&kind=no-such-kind'")
    page.wait_for_selector(".case[open]:has-text('Case 39?')")
    assert page.inner_text("#count") == "40 cases"


def test_one_filter_gives_the_cases_that_one_program_got_wrong_and_another_right(visit, report):
    page = visit(report)
    for label, found in (
        ("text wrong, code (checked) right", [37, 38]),
        ("code (checked) wrong, text right", []),
    ):
        page.select_option("[name=kind]", label=label)
        assert listed(page) == found


def test_a_case_has_its_own_link_and_back_returns_from_it(visit, report):
    page = visit(report)
    page.select_option("[name=kind]", "wrong")
    page.get_by_role("link", name="Link to this case").scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    page.get_by_role("link", name="Link to this case").click()
    page.wait_for_selector("#count:text-is('40 cases')")
    assert page.url.endswith("#case=id-36") and "Case 36?" in page.inner_text(".case[open]")
    page.go_back()
    page.wait_for_selector("#count:text-is('1 of 40 cases')")
    assert page.evaluate("scrollY") == place

    page.evaluate("location.hash = 'case=id-99'")
    page.wait_for_selector("#absent:text-is('This page has no case called id-99.')")
    assert 0 < page.locator("#absent").bounding_box()["y"] < 800


@pytest.mark.charts
def test_on_a_phone_the_verdict_and_a_cases_explanation_come_first(visit, report):
    page = visit(report, width=360)
    parts = ("h1", ".subject", ".case[open] .finding", ".case[open] .reply .prose", ".case[open] .columns")
    tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)


def test_a_nearly_right_span_shows_its_credit_and_quotes_match_in_either_form(visit, tmp_path):
    problems = [
        Problem(document="Rules.", question=question, answer=("within ten working days",))
        for question in ("Case 0? It's late.", "Case 1? It’s late.", "Case 2? Late it is.")
    ]
    rows = [{"prediction": ["ten working days"]}] * 3
    page = visit(write_report(run_of(tmp_path, problems, {"a": rows}, Task(answers="span"), stored=True)))
    assert page.locator(".chips .chip").nth(1).inner_text() == "a ◐ credit 0.86: ten working days"
    for search in ("it's", "it’s", "“it’s late”"):
        page.get_by_label("Search").fill(search)
        assert listed(page) == [0, 1]


def test_any_program_shows_its_own_outputs_and_every_word_is_found(visit, report, tmp_path):
    policy = "def fee(c):\n    # Members pay\n    # nothing.\n    # assumed: paid up.\n    if c.member:\n"
    policy += "        return 0\n    # Others pay $12.\n    return 12\n"
    shared = {"program": "mine", "gold": "0", "answer": "0", "correct": True, "code": policy}
    cases = [
        Case(
            row=0,
            id="a",
            sources=["Members pay nothing."],
            facts=[QuotedFact(fact="member", value="true", quotation="I joined in May")],
            missing=["hat size"],
            follow_up="Which hat?",
            decided_by="policy",
            confidence="high",
            **shared,
        ),
        Case(row=1, id="b", check="undecided", sources=["Others pay $12."], cot="Pondering.", **shared),
    ]
    folder = shutil.copytree(report.parent, tmp_path / "run")
    case_table(cases).write_parquet(folder / "predictions.parquet")
    page = visit(write_report(folder))
    case = page.locator(".case[open]")
    assert case.locator("td").all_inner_texts() == ["member", "true", "I joined in May"]
    assert "".join(case.locator(".source").all_text_contents()).splitlines() == policy.splitlines()[1:6]
    shown = case.inner_text()
    assert all(line in shown for line in ("Follow up: Which hat?", "Decided by: policy", "Confidence: high"))
    page.get_by_label("Search").fill(" ".join(reversed(shown.split())))
    assert page.inner_text("#count") == "1 of 2 cases"

    page.get_by_label("Search").fill("pondering")
    assert "could not judge, so the model's answer stands" in case.inner_text()
    assert "rests on" not in case.inner_text() and case.locator(".source").count() == 0


def test_the_side_by_side_page_leads_to_its_runs_in_the_same_colours(visit, report, tmp_path):
    other = shutil.copytree(report.parent, tmp_path / "last week #2")
    page = visit(write_report(report.parent, other, out=tmp_path / "paper"), mailed=False)
    colours = "(dots) => dots.map((dot) => [dot.parentElement.textContent, dot.style.background])"
    beside = page.locator(".overview .dot").evaluate_all(colours)
    page.locator(".overview td a").last.click()
    page.wait_for_url((other / "report.html").as_uri())
    assert page.locator(".headline .dot").evaluate_all(colours) * 2 == beside


@pytest.mark.charts
def test_a_mailed_page_carries_its_tables_and_charts(visit, report):
    page = visit(report)
    for suffix in ("tex", "svg", "pdf", "png"):
        (file,) = report.parent.glob(f"report_*/scores_*.{suffix}")
        with page.expect_download() as started:
            page.click(f"[download='{file.name}']")
        assert started.value.path().read_bytes() == file.read_bytes()


@pytest.mark.charts
def test_markup_stays_text_and_nothing_spills_off_a_phone(visit, tmp_path):
    labels = ("<i>'a'</i>", "right")
    problem = Problem(
        id=MARKUP, document=MARKUP, scenario=MARKUP, history=MARKUP, question=MARKUP, answer=labels[0]
    )
    replies = {
        f"<u a='{n}'>": [{"output": MARKUP, "code": MARKUP, "prediction": labels[n]}] * 2 for n in range(2)
    }
    run = run_of(tmp_path, [problem] * 2, replies, Task(name=MARKUP, labels=labels), stored=True)
    page = visit(write_report(run), width=360)
    assert page.inner_text("#count") == "2 cases"
    assert page.locator(".case[open]").text_content().count(MARKUP) == 9
    assert page.locator("img, u, i:not(.dot), b:text-is('bold')").count() == 0
    assert page.title().startswith(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.charts
def test_a_compiled_run_and_several_runs_fit_a_phone(visit, cli, server, report):
    cli(
        "compare",
        *server.flags,
        "--train-size",
        9,
        "--dev-size",
        3,
        "--test-size",
        6,
        "--trials",
        1,
        "--out",
        "run",
    )
    for path in ("run/report.html", write_report("run", report.parent)):
        page = visit(path, width=360)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert visit("run/report.html").locator("#prompts .comment").count() > 0


def test_programs_that_answered_different_samples_meet_on_the_same_problem(visit, report, tmp_path):
    folder = shutil.copytree(report.parent, tmp_path / "run")
    table = pl.read_parquet(folder / "predictions.parquet")
    some = table.filter((pl.col("program") == "text") | (pl.col("row") >= 37))
    some.with_columns(row=pl.int_range(pl.len()).over("program")).write_parquet(
        folder / "predictions.parquet"
    )
    page = visit(write_report(folder))
    page.select_option("[name=program]", "code")
    assert listed(page) == [37, 38, 39]


def test_a_huge_run_stays_small_keeps_its_disagreements_and_says_so(visit, tmp_path):
    rng = random.Random(0)
    problem = Problem(document="Cats may enter.", question="", answer="yes")
    problems = [replace(problem, id=str(n), question=f"Case {n}?") for n in range(300)]
    text = [
        {"output": base64.b64encode(rng.randbytes(30_000)).decode(), "prediction": "yes"} for _ in problems
    ]
    code = [{"prediction": "yes" if n < 299 else "no"} for n in range(300)]
    path = write_report(run_of(tmp_path, problems, {"text": text, "code": code}, stored=True))
    assert path.stat().st_size < 10_000_000
    page = visit(path)
    assert listed(page)[0] == 299
    assert f"the first {page.inner_text('#count').split()[0]} of 300 cases" in page.inner_text("#cases .lead")
