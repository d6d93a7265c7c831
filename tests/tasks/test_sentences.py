import textwrap

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.tasks import split_sections, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["The fee is £1,250.50.", "It rises by 2.5% a year.", "Is that fair?", "Yes!"],
        ["Ask Dr. Okafor or Mrs. Lind, e.g. By post.", "See Art. 5 and para. 3.2 of form No. 7."],
        ["U.S. Citizens may apply.", "Others must live in the U.K.", "They need a permit."],
        ["J. R. Moss signs at 5 p.m. on Fridays.", "Bring pens, paper, etc.", "The rest is supplied."],
        ['The sign says "Keep out."', "(It is old.)", "Obey it."],
        ["The answer was no.", "I appealed.", "Aged 2.", "Lives at example.org."],
        ["Rule1: If the owl sings, the fox hides.", "Rule2: If the fox hides, what follows? It sleeps."],
        ["1. Apply in writing.", "Rule 2. Pay first.", "2. Wait."],
        ["Q: Are you over 18? A: Yes"],
        ["<p>Apply early.", "Places are few.</p>"],
        ["Нужен паспорт.", "Срок — 30 дней.", "आयु 18 वर्ष हो।", "هل أنت مقيم؟", "نعم."],
    ],
)
def test_running_text(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "lines",
    [
        [
            "# Fees. And refunds",
            "you pay if:",
            "* you are a member",
            "* you book",
            "a) by phone",
            "(ii) online",
        ],
        ["You must:", "be over 18", "live nearby"],
        ["Age: 34", "Annual income: £20,000", "Married"],
        ["| Band | Fee. Yearly |", "|---|---|", "| A | £5 |", "B\t£6"],
        ["<h2>Who pays</h2>", "<li>members</li>", "<li>guests</li>", "<tr>A | £5. Yearly</tr>"],
        ["Q: Do you rent? A: No", "Q: Do you own? A: Yes"],
        ["i am 30.", "i rent a flat."],
    ],
)
def test_lines_that_stand_alone(lines):
    assert [line.replace("\t", " ") for line in lines] == split_sentences("\r\n".join(lines))


def test_text_without_spaces():
    assert split_sentences("须年满十八岁。「会員ですか？」是的") == [
        "须年满十八岁。",
        "「会員ですか？」",
        "是的",
    ]
    assert split_sentences("<p>One</p><p>Two</p>") == ["<p>One</p>", "<p>Two</p>"]


@pytest.mark.parametrize("width", [30, 45, 72, 80])
def test_wrapped_paragraphs_read_as_unwrapped(width):
    sentences = [
        "Members who have paid the full fee to Dr. Okafor by the end of March may borrow up to three boats.",
        "Anyone else must leave a deposit of £1,250.50 with the office and return the boat before dusk.",
    ]
    assert split_sentences(textwrap.fill(" ".join(sentences), width)) == sentences


def numbered(name, count):
    return [f"{name} rule number {index} applies." for index in range(count)]


def test_markdown_is_cut_at_headings_only_when_long():
    first, second = ["# Club", "## Boats", *numbered("Boat", 3)], ["## Bikes", *numbered("Bike", 3)]
    text = "\n".join(first + second)
    assert split_sections(text) == [first + second]
    assert split_sections(text, max_sentences=8) == [first, second]


def test_a_list_stays_with_its_lead_in():
    opening, listed = numbered("Boat", 3), ["You need:", "- a hat", "- a coat"]
    assert split_sections("\n".join(opening + listed), max_sentences=5) == [opening, listed]


def test_passages_that_share_an_html_section_yield_it_identically():
    shared = "\n".join(["<h2>Boats</h2>", *(f"<p>{sentence}</p>" for sentence in numbered("Boat", 30))])
    alone = split_sections(shared)
    assert len(alone) == 2
    assert split_sections(f"<h1>Club</h1>\n{shared}\n<h2>End</h2>")[1:-1] == alone


FRAGMENTS = ["Dr.", "a.", "1.", "Go", "on", ". ", "? ", "。", "”", " ", "\n", "\n\n", "\t", "\u2028", "\x85"]
FRAGMENTS += ["# ", "- ", "|", ":", "<h1>", "<p>", "</p>", "---", "Rule1: "]


@settings(derandomize=True, deadline=None, max_examples=250)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=60).map("".join), st.integers(1, 6)
)
def test_nothing_is_lost_or_altered(text, limit):
    sentences = split_sentences(text)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence.strip().splitlines() == [sentence] for sentence in sentences)
    sections = split_sections(text, limit)
    assert [sentence for section in sections for sentence in section] == sentences
    assert all(1 <= len(section) <= limit for section in sections)
