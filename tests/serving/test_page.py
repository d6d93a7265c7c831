"""The page for the person asking, in real Chromium."""

import pytest
from browsing import MARKUP
from policy_scripts import POLICY, playing
from policy_serving import MOORING, RELOCATION, listening

from code_prompting.models import Model
from code_prompting.policies import Policy, load_policy
from code_prompting.programs import PolicyProgram
from code_prompting.serving import Service, create_app


def asked(page, words):
    page.wait_for_selector(f"[aria-busy=false] legend:has-text('{words}')", timeout=10_000)


def answers(page):
    page.wait_for_selector("#decision", timeout=10_000)
    return page.locator(".answer").all_inner_texts()


def press(page, name):
    page.get_by_role("button", name=name).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def relocation():
    with listening(create_app(load_policy(RELOCATION), local_only=True)) as address:
        yield address


def test_a_whole_interview_by_keyboard(visit, relocation):
    page = visit(relocation)
    for words, keys in [
        ("contract", ["ArrowDown"]),
        ("kilometres", "95"),
        ("did you move", "09092024"),
        ("this claim", "10102024"),
        ("last paid", ["Space"]),
        ("abroad", ["ArrowDown"]),
        ("children", "0"),
        ("removal", "450.5"),
    ]:
        asked(page, words)
        if keys == ["Space"]:
            while page.evaluate("document.activeElement.type") != "checkbox":
                page.keyboard.press("Tab")
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
    assert answers(page) == ["Yes", "1770.3"]
    assert page.evaluate("document.activeElement.id") == "decision"
    assert page.url == f"{relocation}/"


def test_back_change_reload_and_not_knowing_on_a_phone(visit, relocation):
    page = visit(relocation, width=320)
    press(page, "Continue")
    assert "Give an answer" in page.inner_text("[role=alert]")
    page.get_by_label("Permanent").check()
    press(page, "Continue")
    asked(page, "kilometres")
    press(page, "Back")
    asked(page, "contract")
    assert page.get_by_label("Permanent").is_checked()
    press(page, "I don't know")
    page.get_by_role("spinbutton").fill("45")
    press(page, "Continue")
    assert answers(page) == ["No", "0"]
    assert page.locator(".found").all_inner_texts() == ["Distance km is 45, which is less than 80."]
    page.reload()
    assert (answers(page), fits(page)) == (["No", "0"], True)
    press(page, "Change: How many kilometres")
    page.get_by_role("spinbutton").fill("145")
    press(page, "Continue")
    asked(page, "did you move")
    assert fits(page)
    page.go_back()
    assert answers(page) == ["No", "0"]


def test_records_lists_and_text_that_looks_like_markup(visit):
    source = MOORING.replace("Banned owners may not moor.", MARKUP)
    with listening(create_app(Policy(source))) as address:
        page = visit(address, width=320)

        def number(words, *texts):
            asked(page, words)
            for place, text in enumerate(texts):
                if place:
                    press(page, "Add another")
                page.get_by_role("spinbutton").nth(place).fill(text)
            press(page, "Continue")

        def tick(words, label):
            asked(page, words)
            page.locator("#step label", has_text=label).click()
            press(page, "Continue")

        tick("banned", "None")
        number("How old", "17.5")
        page.wait_for_selector("[role=alert]:has-text('Give a whole number')")
        number("How old", "17")
        tick("second owner", "There is one")
        number("Partner", "40")
        number("Which boats", "2")
        number("Boats 1", "5")
        number("Boats 2", "7.5")
        tick("extras", "Water")
        number("nights", "3", "1")
        asked(page, "club")
        page.get_by_role("textbox").fill(MARKUP)
        press(page, "Continue")
        assert answers(page) == ["Yes", "120"]
        assert (page.inner_text("main").count("<b>bold</b>"), page.locator("img").count(), fits(page)) == (
            3,
            0,
            True,
        )
        press(page, "Change: Which boats")
        number("Which boats", "1")
        assert answers(page) == ["Yes", "60"]
        press(page, "Change: Is there a second")
        tick("second owner", "There is none")
        assert answers(page) == ["No", "0"]


def test_a_token_and_a_scenario(visit, server):
    server.script = playing()
    program = PolicyProgram(policy=Policy(POLICY))
    program.set_models(Model("vllm/scripted", base_url=server.url))
    with listening(create_app(Service(Policy(POLICY), program=program), token="sesame")) as address:
        page = visit(address)
        for token in ("wrong", "sesame"):
            asked(page, "token")
            page.locator("[type=password]").fill(token)
            press(page, "Continue")
            page.wait_for_selector("[role=alert]:has-text('not the token'), textarea")
        page.locator("textarea").fill("I am a member, and have driven for two years.")
        press(page, "Continue")
        asked(page, "conviction")
        assert "two years" in page.inner_text("#answers")
        page.get_by_label("Yes", exact=True).check()
        press(page, "Continue")
        assert (answers(page), len(server.requests)) == (["The manager decides."], 1)
