import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from code_prompting.documents.reading import documents_in
from code_prompting.support import InputError
from code_prompting.tasks import read_document, split_sentences

W = nsdecls("w")
TABLE = "| Zone | Size | Fare |\n| --- | --- | --- |\n| North | Small | 4 |\n| North | Large | 9 |"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Up to 20 m<sup>2</sup> from the 3<sup>rd</sup>.", "Up to 20 m^2 from the 3rd."),
        ("<ol type=I start=4><li>Pay<li value=9>Leave</ol>", "IV. Pay\nIX. Leave"),
        ("<ol reversed><li>Pay<li>Leave</ol>", "2. Pay\n1. Leave"),
        ("<style>.c {list-style: upper-alpha}</style><ol class=c><li>Pay<li>Leave</ol>", "A. Pay\nB. Leave"),
        (
            "<table><tr><th>Zone<th>Size<th>Fare<tr><td rowspan=2>North<td>Small<td>4"
            "<tr><td>Large<td>9</table>",
            TABLE,
        ),
        (
            "<table><tr><th>a<th>b<th>c<tr><td>1<td colspan=2 rowspan=9>x<tr><td>2</table>",
            "| a | b | c |\n| --- | --- | --- |\n| 1 | x | x |\n| 2 | x | x |",
        ),
    ],
)
def test_html_reads_as_it_looks(tmp_path, html, text):
    (tmp_path / "rules.html").write_text(html)
    assert read_document(tmp_path / "rules.html") == text


@pytest.mark.filterwarnings("error")
def test_xhtml_is_read_without_a_warning(tmp_path):
    (tmp_path / "rules.xhtml").write_text('<?xml version="1.0"?>\n<body><p>Pay first.</p></body>')
    assert read_document(tmp_path / "rules.xhtml") == "Pay first."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["rules.txt", "rules.html"])
def test_short_texts_in_the_usual_encodings(tmp_path, name, encoding):
    (tmp_path / name).write_bytes("A café pays €9.".encode(encoding))
    assert read_document(tmp_path / name) == "A café pays €9."


def numbered(document, text, level, list_id=90):
    numbers = f'<w:numPr {W}><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
    document.add_paragraph(text)._p.get_or_add_pPr().append(parse_xml(numbers))


def test_word_keeps_clause_numbers_lists_and_tables(tmp_path):
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")])
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    for xml in (
        f'<w:abstractNum {W} w:abstractNumId="90">{levels}</w:abstractNum>',
        f'<w:num {W} w:numId="90"><w:abstractNumId w:val="90"/></w:num>',
        f'<w:num {W} w:numId="91"><w:abstractNumId w:val="90"/>{restart}</w:num>',
    ):
        document.part.numbering_part.element.append(parse_xml(xml))
    document.add_heading("Ferry rules", 1)
    for text, level in [("Pets", 0), ("Allowed:", 1), ("cats", 2), ("dogs", 2), ("Cars", 0), ("Book", 1)]:
        numbered(document, text, level)
    numbered(document, "Annex", 0, list_id=91)
    fee = document.add_paragraph("The fee is $")
    fee._p.append(parse_xml(f'<w:del {W} w:id="1"><w:r><w:delText>5</w:delText></w:r></w:del>'))
    fee._p.append(parse_xml(f'<w:ins {W} w:id="2"><w:r><w:t>8</w:t></w:r></w:ins>'))
    for digit in "12":
        fee.add_run(digit).font.superscript = True
    document.add_paragraph("Bring a ticket", style="List Bullet")
    table = document.add_table(3, 3)
    for index, text in enumerate(["Zone", "Size", "Fare", "North", "Small", "4", "", "Large", "9"]):
        table.cell(*divmod(index, 3)).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    document.save(tmp_path / "rules.docx")

    assert read_document(tmp_path / "rules.docx") == (
        "# Ferry rules\n\n1. Pets\n   1.1 Allowed:\n      (a) cats\n      (b) dogs\n2. Cars\n   2.1 Book\n"
        f"7. Annex\n\nThe fee is $8^12\n\n- Bring a ticket\n\n{TABLE}"
    )


def pdf(*pages):
    """A page is a list of (left, top, text) and (left, top, right, bottom) in points, or None for a scan."""
    file = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}), PdfPages(file) as book:
        for page in pages:
            figure = Figure(figsize=(600 / 72, 800 / 72), frameon=False)
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 600), ylim=(800, 0))
            axes.set_axis_off()
            if page is None:
                axes.imshow([[0, 1], [1, 0]], extent=(0, 600, 800, 0))
            for mark in page or ():
                if len(mark) == 3:
                    axes.text(*mark, size=10)
                else:
                    axes.plot(mark[::2], mark[1::2])
            book.savefig(figure)
    return file.getvalue()


def test_pdf_keeps_paragraphs_lists_and_tables_and_drops_its_margins(tmp_path):
    first = [
        (70, 100, "4.1 A passenger who travels with a bicycle must book it with"),
        (90, 113, "Harbour Office staff."),
        (90, 126, "•"), (110, 126, "Tandems count twice"),
        (70, 139, "Nobody rides on deck, and those who do so must"),
    ]  # fmt: skip
    cells = [
        (75, 215, "Zone"),
        (175, 215, "Size"),
        (275, 215, "Fare"),
        (75, 245, "North"),
        (175, 235, "Small"),
    ]
    cells += [(275, 235, "4"), (175, 255, "Large"), (275, 255, "9")]
    rules = [(x, 200, x, 260) for x in (70, 170, 270, 370)] + [(70, y, 370, y) for y in (200, 220, 260)]
    second = [
        (70, 100, "leave at once."),
        *cells,
        *rules,
        (170, 240, 370, 240),
        (70, 300, "Fares are in euros."),
    ]
    pages = [[*page, (250, 780, f"Ferry rules, page {at}")] for at, page in enumerate([first, second], 1)]
    (tmp_path / "rules.pdf").write_bytes(pdf(*pages))

    assert read_document(tmp_path / "rules.pdf") == (
        "4.1 A passenger who travels with a bicycle must book it with Harbour Office staff.\n"
        "   - Tandems count twice\n\nNobody rides on deck, and those who do so must leave at once.\n\n"
        f"{TABLE}\n\nFares are in euros."
    )


REFUSED = {
    "scan.pdf": (lambda: pdf(None), "probably a scan.*OCR"),
    "partly.pdf": (lambda: pdf([(70, 100, "Pay first.")], None), "a scan.*OCR.* on page 2"),
    "cut.pdf": (lambda: pdf([(70, 100, "Pay first.")])[:300], "as a PDF"),
    "text.docx": (lambda: b"Pay first.", "as a Word document"),
    "old.doc": (lambda: b"Pay first.", "Save it as .docx"),
    "picture.txt": (lambda: b"\xff\xd8\xff\xe0\x00\x10JFIF\x00", "as text"),
    "deep.html": (lambda: b"<b>" * 5000 + b"Pay first.", "too deeply.*plain text"),
    "spans.html": (lambda: b"<table><tr><td><td colspan=999 rowspan=999>x" + b"<tr>" * 999, "the limit is"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_document(tmp_path / name)


def test_a_folder_gives_only_its_documents(tmp_path):
    for name in ("b.policy", "cases.CSV", "~$b.docx", ".hidden"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="no document"):
        documents_in(tmp_path)
    for name in ("b.docx", "a.md"):
        (tmp_path / name).touch()
    assert documents_in(tmp_path) == [tmp_path / "a.md", tmp_path / "b.docx"]


LONG_ITEM = "- Crew who joined before the merger and have served ten seasons = 5 trips a year"


@pytest.mark.parametrize(
    "after", ["With leave, more may be had.", "Captains decide.", "10 days' notice is due."]
)
def test_a_lists_last_item_ends_with_its_line(after):
    assert split_sentences(f"{LONG_ITEM}\n{after}") == [LONG_ITEM, after]


def test_a_wrapped_item_stays_whole():
    assert split_sentences(f"{LONG_ITEM}\n  Plus one.") == [f"{LONG_ITEM} Plus one."]
    assert split_sentences(f"{LONG_ITEM} in\nNorway.") == [f"{LONG_ITEM} in Norway."]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Boats sail Tue.-Thurs. 8 to 4 and Sat. 9 to 1.", "None sail on Sun.", "The cafe is shut too."],
        ["See Cal. Lab. Code § 201 for pay.", "Ask first."],
        ["Art. 12. Dogs travel free.", "Cats do not."],
        ["**Section 5.** Dogs travel free.", "Cats do not."],
        ["- __7.1.__ Dogs travel free.", "Cats do not."],
    ],
)
def test_abbreviations_and_clause_numbers_end_no_sentence(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
