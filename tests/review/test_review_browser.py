"""The review's page in real Chromium."""

import pytest
from browsing import MARKUP
from reviewing import DOCUMENT, EXAMPLE, POLICY, changed, line_of

from code_prompting import Policy
from code_prompting.review import Repair, review_policy, write_review

FEES = "\n\n| Contract | Basic |\n|---|---|\n| Permanent | £2,400 |\n| Casual | £85 |\n"


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    slipped = Policy(changed(POLICY, "km < 80", "km <= 80"))
    found = review_policy(
        slipped, document=DOCUMENT + FEES, cases=EXAMPLE / "cases.csv", against=Policy(POLICY)
    )
    return write_review(found, tmp_path_factory.mktemp("review") / "review.html")


def test_the_keyboard_goes_from_a_sentence_to_its_code_and_back(visit, page_file):
    page = visit(page_file)
    page.locator("#document").get_by_role("link", name="We add £350").focus()
    page.keyboard.press("Enter")
    quote, code = page.locator(".row.chosen > code").all()
    assert code.inner_text() == "for_children = 350 * min(c.children, 3)"
    pane, box = page.locator("#policy").bounding_box(), code.bounding_box()
    assert max(pane["y"], 0) < box["y"] < min(pane["y"] + pane["height"], 800)
    assert page.locator("#document").bounding_box()["y"] == pane["y"]
    assert page.locator("#policy :focus").inner_text() == quote.inner_text()
    page.keyboard.press("Enter")
    assert page.locator("#document :focus").inner_text().startswith("We add £350")


def test_gaps_and_assumptions_stand_out_and_tables_are_tables(visit, page_file):
    page = visit(page_file)
    assert [text.split()[0] for text in page.locator(".sentence.gap").all_inner_texts()] == [
        "Harbourline",
        "Casual",
    ]
    assert "assumed" in page.locator(".row.open").first.inner_text()
    assert page.locator("#document th").all_inner_texts() == ["Contract", "Basic"]
    assert page.locator("#policy td").all_inner_texts() == ["permanent", "2400", "fixed-term", "1500"]
    page.locator("#findings a").first.click()
    assert "at least 80" in page.locator(f"#L{line_of('km < 80')}.chosen p").inner_text()
    page.get_by_role("link", name="Document, line 3").click()
    assert page.locator(".sentence.chosen").inner_text().startswith("Harbourline")


def test_a_case_opens_into_its_path_and_a_group_leads_to_its_cases(visit, page_file):
    page = visit(page_file)
    first = page.locator(".case[open]")
    assert first.locator(".question").inner_text() == "Row 6"
    assert "Distance is 80 km, which is at most 80 km" in first.locator(".deciding").first.inner_text()
    assert "It was decided as yes. The earlier version gives yes." in first.inner_text()
    page.get_by_role("link", name="13 agree").press("Enter")
    page.wait_for_selector("#count:text('13 of 20 cases')")
    page.get_by_role("link", name="See the rows that change").click()
    page.wait_for_selector("#count:text('1 of 20 cases')")


def test_markup_stays_text_and_nothing_overflows_a_phone(visit, tmp_path):
    source = (
        f"class Case:\n    name: str\nT = {{{MARKUP!r}: 1}}\n"
        f"def ok(c: Case) -> bool:\n    # {MARKUP}\n    return c.name in T\n"
    )
    document = f"# {MARKUP}\n\n{MARKUP}\n\n| {MARKUP} | 55 |\n"
    found = review_policy(Policy(source, MARKUP), document=document, cases=[{"name": MARKUP, "ok": False}])
    repair = Repair(MARKUP, MARKUP, MARKUP, diff=f"---\n+++\n+{MARKUP}")
    page = visit(write_review(found, tmp_path / "review.html", [repair]), width=360)
    assert page.locator("img").count() == 0 and page.title() != "ran"
    for part in ("#document", "#policy", "#repairs", ".case[open]"):
        assert MARKUP in page.locator(part).inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_on_a_phone_a_sentence_brings_its_code_into_view(visit, page_file):
    page = visit(page_file, width=360)
    page.locator("#document").get_by_role("link", name="We also repay").click()
    assert 0 < page.locator(".row.chosen").last.bounding_box()["y"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_finding_has_an_address_and_back_keeps_the_place_and_the_filter(visit, page_file):
    page = visit(page_file)
    page.get_by_label("Search").fill("agency")
    count, link = page.locator("#count").inner_text(), page.locator("#findings a").first
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    link.click()
    address = page.url
    page.go_back()
    page.wait_for_selector(".chosen", state="detached")
    assert (page.evaluate("scrollY"), page.locator("#count").inner_text()) == (top, count)
    page.goto(address)
    page.reload()
    chosen = page.wait_for_selector(f"#L{line_of('km < 80')}.chosen")
    assert 0 < chosen.bounding_box()["y"] < 800


def test_a_finding_leads_to_its_own_sentence_of_a_paragraph(visit, tmp_path):
    document = changed(
        DOCUMENT, "Agency staff cannot claim.", "Agency staff cannot claim. Directors must ask first."
    )
    page = visit(write_review(review_policy(Policy(POLICY), document=document), tmp_path / "review.html"))
    page.get_by_role("link", name="Document, line 7").click()
    assert page.locator(".sentence.chosen.gap").inner_text() == "Directors must ask first."


def test_a_fact_and_its_value_are_searched_together_and_a_link_works_twice(visit, page_file):
    page = visit(page_file)
    page.get_by_label("Search").fill("children 5")
    assert page.locator("#count").inner_text() == "1 of 20 cases"
    for _ in range(2):
        page.get_by_role("link", name="1 disagrees").first.click()
        assert 0 <= page.locator("#filters").bounding_box()["y"] < 800


def test_a_change_is_told_in_words_with_those_whom_it_affects(visit, tmp_path):
    source = POLICY.replace("350", "400").replace('"permanent": 2400', '"permanent": 2390')
    found = review_policy(Policy(source), against=Policy(POLICY), cases=EXAMPLE / "cases.csv")
    page = visit(write_review(found, tmp_path / "review.html"))
    basic, children = page.locator(".change").all()
    assert "2400 becomes 2390" in basic.inner_text() and "falls in 6 rows (-60 in all)" in basic.inner_text()
    assert (
        "£350" in children.locator(".removed").inner_text()
        and "£400" in children.locator(".added").inner_text()
    )
    children.get_by_role("link", name="See who is affected").click()
    assert page.locator("#count").inner_text() == "8 of 20 cases"


def test_on_a_phone_a_wide_table_scrolls_and_keeps_its_words_whole(visit, tmp_path):
    row = "| Between the depot and any address in the northern or western districts" + " | £1,200" * 7 + " |"
    document = "| Route" + " | Overnight" * 7 + f" |\n|{'---|' * 8}\n{row}\n"
    page = visit(
        write_review(review_policy(Policy(POLICY), document=document), tmp_path / "review.html"), width=360
    )
    page.locator("#document .table").evaluate("table => table.scrollLeft = 300")
    box = page.locator("#document td").first.bounding_box()
    assert box["x"] >= 0 and box["width"] >= 150 and box["height"] < 120
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
