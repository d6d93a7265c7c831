"""The page for the person asking, in real Chromium."""

import pytest
from browsing import MARKUP
from policy_scripts import POLICY, playing
from policy_serving import BOOK, MOORING, RELOCATION, listening

from code_prompting.models import Model
from code_prompting.policies import Policy, load_policy
from code_prompting.programs import PolicyProgram
from code_prompting.serving import Service, create_app

BAG = """# policy 2
class Case:
    sizes: list[Annotated[float, "cm"]] = fact(min=3, max=3)
    \"\"\"What are the bag's three sizes?\"\"\"

def fee(c: Case) -> Annotated[float, "USD"]:
    return 200 if sum(c.sizes) > 158 else 0
"""


def asked(page, words):
    page.wait_for_selector(f"[aria-busy=false] legend:has-text('{words}')", timeout=10_000)


def refused(page, words):
    page.wait_for_selector(f"[role=alert]:has-text('{words}')", timeout=10_000)


def answers(page):
    page.wait_for_selector("[aria-busy=false] #decision", timeout=10_000)
    return page.locator(".answer").all_inner_texts()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def write(page, words, *texts, then="Continue"):
    asked(page, words)
    for place, text in enumerate(texts):
        page.locator("#step input:not(label *)").nth(place).fill(text)
    press(page, then)


def tick(page, words, label, then="Continue"):
    asked(page, words)
    page.locator("#step label", has_text=label).first.click()
    press(page, then)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def relocation():
    with listening(create_app(load_policy(RELOCATION), local_only=True)) as address:
        yield address


@pytest.fixture(scope="module")
def book():
    with listening(create_app(load_policy(BOOK), local_only=True)) as address:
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
    assert answers(page) == ["Yes", "£1,770.30"]
    assert page.evaluate("document.activeElement.id") == "decision"
    assert page.url == f"{relocation}/"


def test_what_is_typed_is_read_as_the_server_reads_it_or_refused_at_the_question(visit, relocation):
    page = visit(relocation, width=320)
    asked(page, "contract")
    press(page, "Continue")
    refused(page, "Give an answer")
    tick(page, "contract", "Permanent")
    write(page, "kilometres", "two years")
    refused(page, "cannot be read")
    write(page, "kilometres", "n/a")
    refused(page, "Give an answer")
    write(page, "kilometres", "79,5")
    assert answers(page) == ["No", "£0"]
    assert "It would have to be at least 80 km, not 79.5 km." in page.inner_text(".nearly")
    press(page, "Change: How many kilometres")
    write(page, "kilometres", "50 mi")
    asked(page, "did you move")
    assert "80.4672 km" in page.inner_text("#answers")
    write(page, "did you move", "0026-01-01")
    refused(page, "four digits")
    write(page, "did you move", "2026-01-01")
    write(page, "this claim", "2025-12-01")
    refused(page, "before the move")
    write(page, "this claim", "2026-02-01")
    tick(page, "last paid", "None")
    tick(page, "abroad", "No")
    write(page, "children", "0")
    write(page, "removal", "-10000")
    refused(page, "out of range")
    write(page, "removal", "1.2k")
    assert (answers(page), fits(page)) == (["Yes", "£3,120"], True)


def test_going_back_keeps_answers_and_starting_again_keeps_none(visit, relocation):
    page = visit(relocation)
    tick(page, "contract", "Permanent")
    write(page, "kilometres", "145")
    write(page, "did you move", "2026-01-01")
    for words in ("this claim", "did you move", "kilometres"):
        asked(page, words)
        press(page, "Back")
    for words in ("contract", "kilometres", "did you move"):
        write(page, words)
    asked(page, "this claim")
    page.reload()
    asked(page, "this claim")
    page.evaluate("history.back()")
    asked(page, "did you move")
    assert "145 km" in page.inner_text("#answers")
    press(page, "Start again")
    for _ in range(3):
        asked(page, "contract")
        assert page.locator("input:checked, #given > *").count() == 0
        page.evaluate("new Promise((done) => { addEventListener('popstate', done); history.back(); })")
    assert "145" not in page.evaluate(
        "JSON.stringify([history.state.steps, JSON.parse(sessionStorage.case).log])"
    )


def test_a_double_tap_skips_one_question_and_the_ending_asks_for_it(visit, relocation):
    page = visit(relocation, width=320)
    tick(page, "contract", "Permanent")
    asked(page, "kilometres")
    page.evaluate("""new Promise((done) => {
        const tap = () => document.querySelector(".actions button:nth-child(2)").click();
        const watcher = new MutationObserver(() => done(tap(), watcher.disconnect()));
        watcher.observe(document.getElementById("step"), { childList: true });
        tap();
    })""")
    write(page, "did you move", "2026-01-01")
    write(page, "this claim", "2026-02-01")
    tick(page, "last paid", "None")
    answers(page)
    assert "How many kilometres" in page.inner_text(".still")
    press(page, "Answer now")
    write(page, "kilometres", "45")
    assert answers(page) == ["No", "£0"]
    assert page.locator(".found").all_inner_texts() == ["Distance is 45 km, which is less than 80 km."]


@pytest.mark.parametrize("body", [None, "<h1>Bad Gateway</h1>", '{"message": "Bad Gateway"}'])
def test_a_lost_server_gives_a_message_and_loses_nothing(browser, relocation, body):
    with browser.new_page() as page:
        page.goto(relocation)
        tick(page, "contract", "Permanent")
        asked(page, "kilometres")
        page.route("**/decide", lambda route: route.fulfill(status=502, body=body) if body else route.abort())
        write(page, "kilometres", "145")
        refused(page, "did not answer")
        assert page.get_by_role("textbox").input_value() == "145"
        page.reload()
        refused(page, "did not answer")
        page.unroute("**/decide")
        press(page, "Try again")
        asked(page, "kilometres")
        assert "Permanent" in page.inner_text("#answers")


def test_records_lists_and_text_that_looks_like_markup(visit):
    source = MOORING.replace("Banned owners may not moor.", MARKUP)
    with listening(create_app(Policy(source))) as address:
        page = visit(address, width=320)
        tick(page, "banned", "None")
        write(page, "How old", "17.5")
        refused(page, "Give a whole number")
        write(page, "How old", "17")
        tick(page, "second owner", "There is one")
        write(page, "Partner", "40")
        write(page, "Which boats", "2", "", "<i>Tern</i>")
        write(page, "Boat 1", "5")
        write(page, "<i>Tern</i>", "7.5")
        tick(page, "extras", "Water")
        write(page, "nights", "3", then="Add another")
        write(page, "nights", "3", "1")
        tick(page, "club", "Something else")
        write(page, "club", MARKUP)
        assert answers(page) == ["Yes", "120"]
        assert "<b>bold</b>" in page.inner_text("#answers") and "<b>bold</b>" in page.inner_text(".why")
        assert (page.locator("img, i").count(), fits(page)) == (0, True)
        press(page, "Change: Which club")
        tick(page, "club", "Harbour")
        assert answers(page) == ["Yes", "60"]
        press(page, "Change: Which boats")
        write(page, "Which boats", "1")
        assert answers(page) == ["Yes", "30"]
        press(page, "Change: Is there a second")
        tick(page, "second owner", "There is none")
        assert answers(page) == ["No", "0"]


def test_an_item_of_a_list_is_read_with_its_unit(visit):
    with listening(create_app(Policy(BAG))) as address:
        page = visit(address)
        write(page, "three sizes", "40", "30", "long")
        refused(page, "cannot be read")
        write(page, "three sizes", "40", "30", "40 inches")
        assert answers(page) == ["$200"]


def test_a_book_on_a_phone_in_two_languages_and_a_saved_copy(visit, book, tmp_path):
    page = visit(book, width=360)
    replies = {
        "in the town": "Yes",
        "heated": "Oil",
        "apply": ["2026-03-02"],
        "Who lives": ["2", "Ana", "Luis"],
    }
    replies |= {"Ana\nHow old": ["62"], "Luis\nHow old": ["9"], "Ana\nWhat is": ["$2,500 a month"]}
    while replies:
        page.wait_for_selector("[aria-busy=false] legend")
        words = next(words for words in replies if words in page.inner_text("legend"))
        reply, words = replies.pop(words), words.partition("\n")[0]
        tick(page, words, reply) if isinstance(reply, str) else write(page, words, *reply)
    page.locator("fieldset", has_text="foster child").get_by_label("I don't know").check()
    assert page.locator("legend").count() == 3
    press(page, "Continue")
    assert answers(page) == ["$600", "Yes", "Yes", "Yes", "No"]
    assert page.locator(".outcomes h2").all_inner_texts() == [
        "What applies to you",
        "What nearly applies to you",
    ]
    assert page.locator(".answer").first.bounding_box()["y"] < 300 and fits(page)
    page.get_by_label("Language").select_option("es")
    page.wait_for_selector("h2:text('Lo que se aplica a su caso')")
    assert (answers(page)[:2], page.get_attribute("html", "lang")) == (["600\xa0US$", "Sí"], "es")
    assert "¿Qué edad tiene esta persona?" in page.inner_text("#answers")
    with page.expect_download() as download:
        press(page, "Guardar")
    download.value.save_as(tmp_path / "saved.html")
    saved = visit(tmp_path / "saved.html").inner_text("main")
    assert "Decidido el" in saved and "El pase es para" in saved and load_policy(BOOK).digest[:12] in saved


def test_a_link_gives_its_token_to_a_new_tab_or_to_one_that_shows_the_page(visit):
    with listening(create_app(load_policy(RELOCATION), token="a+b/c=")) as address:
        page = visit(f"{address}/")
        write(page, "token", "wrong")
        refused(page, "not the token")
        page.evaluate("location.hash = 'token=a+b/c='")
        asked(page, "contract")
        assert page.evaluate("location.href") == f"{address}/"
        page.evaluate("sessionStorage.clear()")
        page.goto(f"{address}/?lang=en#token=a%2Bb%2Fc%3D")
        asked(page, "contract")
        assert page.evaluate("location.href") == f"{address}/?lang=en"


def test_a_token_and_a_scenario(visit, server):
    server.script = playing()
    program = PolicyProgram(policy=Policy(POLICY))
    program.set_models(Model("vllm/scripted", base_url=server.url))
    with listening(create_app(Service(Policy(POLICY), program=program), token="sesame")) as address:
        page = visit(address)
        write(page, "token", "sesame")
        page.locator("textarea").fill("I am a member, and have driven for two years.")
        press(page, "Continue")
        asked(page, "conviction")
        assert "two years" in page.inner_text("#answers")
        tick(page, "conviction", "Yes")
        assert (answers(page), len(server.requests)) == (["The manager decides."], 1)
