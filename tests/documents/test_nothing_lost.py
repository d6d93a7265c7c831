"""What a document shows is carried into its text, or else the reading stops and says where."""

import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt
from PIL import Image

from code_prompting.documents import read_document, save_document_text
from code_prompting.support import InputError


@pytest.fixture
def read(tmp_path):
    def saved_and_read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_document(tmp_path / name)

    return saved_and_read


def word(*contents):
    """A content is a paragraph's XML, or the height in points and the description of a picture."""
    document, file, picture = docx.Document(), io.BytesIO(), io.BytesIO()
    document.styles.add_style("Gone", 2).font.strike = True
    Image.new("L", (1, 1)).save(picture, "png")
    for content in contents:
        paragraph = document.add_paragraph()
        if isinstance(content, str):
            paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'm')}>{content}</w:p>"))
        else:
            paragraph.add_run().add_picture(picture, height=Pt(content[0]))._inline.docPr.set(
                "descr", content[1]
            )
    document.save(file)
    return file.getvalue()


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(name, **parts):
    inside = (xml if xml.startswith("<") else f"<m:r><m:t>{xml}</m:t></m:r>" for xml in parts.values())
    return (
        f"<m:{name}>"
        + "".join(f"<m:{p}>{x}</m:{p}>" for p, x in zip(parts, inside, strict=True))
        + f"</m:{name}>"
    )


def box(state):
    return f"<w:r><w:fldChar><w:ffData><w:checkBox>{state}</w:checkBox></w:ffData></w:fldChar></w:r>"


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (math("f", num="pay+4", den="52"), "((pay+4)/52)"),
        (math("sSup", e=math("d", e="1+r"), sup="n"), "((1+r))^n"),
        (math("rad", deg="", e="area"), "(area^(1/2))"),
        (run("14", "<w:dstrike/>") + run(" days", "<w:strike/>") + run("a week"), "~~14 days~~a week"),
        (run("14", '<w:rStyle w:val="Gone"/>') + run("7", '<w:strike w:val="0"/>'), "~~14~~7"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + run("9"), "≥9"),
        (run("³", '<w:rFonts w:ascii="Symbol"/>') + run("\uf0fc", '<w:rFonts w:ascii="Wingdings"/>'), "≥✓"),
        (run("£", '<w:rFonts w:ascii="Segoe UI Symbol"/>'), "£"),
        (
            box('<w:default w:val="0"/><w:checked/>') + box('<w:default w:val="1"/><w:checked w:val="0"/>'),
            "☒☐",
        ),
    ],
)
def test_word_reads_as_it_looks(read, xml, text):
    assert read("rules.docx", word(xml)) == text


def test_a_logo_is_left_out_and_an_icon_is_described(read):
    assert read("rules.docx", word((60, "Crest"), run("Dogs:"), (12, "allowed"))) == "Dogs:\n\nallowed"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<b style="text-decoration: underline line-through">14</b>7', "**~~14~~**7"),
        (
            "<style>/* old */ tr.x, .y {text-decoration-line:line-through}</style><p class=y>a <s>b</s>",
            "~~a b~~",
        ),
        ("<font face=Symbol>³</font> 9 <span style='font-family:Wingdings'>ü</span>", "≥ 9 ✓"),
        ("<input type=checkbox checked>Cats <input type=checkbox>Dogs", "☒ Cats ☐ Dogs"),
        ("<style>.y::before {content: '\\2713'}</style>Cats <span class=y></span>", "Cats ✓"),
        ("Cats <i class='fa fa-check' aria-label=yes></i>", "Cats yes"),
        ("<math><mfrac><mn>2</mn><mrow><mi>n</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math>", "(2/(n+1))"),
        ("<img src=logo.png><p>Cats<img height=16 alt=yes>", "Cats yes"),
        (
            "<table><tr><td>Cats<td><svg><title>yes</title></svg><td><span class=c1></span>",
            "| Cats | yes |  |",
        ),
    ],
)
def test_a_page_reads_as_it_looks(read, html, text):
    assert read("rules.html", html).removesuffix("\n| --- | --- | --- |") == text


def test_the_style_sheet_of_a_saved_page_is_read(read, tmp_path):
    (tmp_path / "my style.css").write_text(".old { text-decoration: line-through }")
    assert read("rules.html", '<link rel=stylesheet href="my%20style.css"><p class=old>14') == "~~14~~"


def pdf(*pages, notes=""):
    """Each page is given as its drawing commands."""
    fonts = "".join(f"/{f} <</Subtype/Type1/BaseFont/{f}>>" for f in ("Helvetica", "Symbol", "ZapfDingbats"))
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        about = f"/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>>>/Annots[{notes}]"
        objects.append(f"<</Type/Page/Parent 2 0 R{about}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(page)}>>\nstream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def at(x, y, text, font="Helvetica", turn="1 0 0 1"):
    return f"BT /{font} 10 Tf {turn} {x} {y} Tm ({text}) Tj ET "


def picture(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q "


def grid(*rows, top=600):
    cells = [(70 + 90 * x, top - 20 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row)]
    return "".join(f"{x} {y} 90 20 re S " + at(x + 4, y + 6, text) for x, y, text in cells)


def lines(*texts, x=70):
    return "".join(at(x, 600 - 14 * row, text) for row, text in enumerate(texts))


WRAPPED = (
    "The keeper of a dog that strays on to the common shall pay",
    "15 crowns for each day that it is kept in the pound, and",
    "no more.",
)
FEES = ("Dogs", "", "4"), ("Cats", "", "2")


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (pdf(at(70, 600, "14") + at(85, 600, "7") + "70 602.5 11 0.6 re f 85 598 6 0.6 re f"), "~~14~~ 7"),
        (
            pdf(
                lines("Old", "New"),
                notes="<</Subtype/StrikeOut/Rect[60 580 99 610]/QuadPoints[69 610 99 610 69 597 99 597]>>",
            ),
            "~~Old~~\n\nNew",
        ),
        (pdf(at(100, 600, "e") + at(200, 400, "e", turn="2 0 0 2")), "e\n\n## e"),
        (pdf(at(70, 600, "Fill 100 litres") + at(70.4, 600.2, "Fill 100 litres")), "Fill 100 litres"),
        (pdf(at(70, 600, "\\263", "Symbol") + at(80, 600, "9") + at(90, 600, "4", "ZapfDingbats")), "≥ 9 ✔"),
        (pdf(lines("Cats"), notes="<</Subtype/Widget/AS/Yes/Rect[96 598 106 608]>>"), "Cats ☒"),
        (pdf(lines("7", "8", "9", x=40) + lines(*WRAPPED)), " ".join(WRAPPED)),
        (pdf(lines(*WRAPPED) + lines("1", "2", "3", x=540)), " ".join(WRAPPED)),
        (
            pdf(at(55, 600, "1") + lines("Dogs pay.") + at(55, 586, "2") + at(70, 586, "Cats do not.")),
            "1 Dogs pay.\n\n2 Cats do not.",
        ),
        (pdf(at(300, 600, "Pay 12 crowns.", turn="0 -1 1 0") + at(300, 20, "3")), "Pay 12 crowns."),
        (
            pdf(picture(70, 650, 160, 60) + lines("Pay now.") + at(200, 300, "DRAFT", turn="4 4 -4 4")),
            "Pay now.",
        ),
        (
            pdf(grid(("Kind", "Tag", "Fee"), ("Hens", "1", "3"), top=120), grid(*FEES, top=700)),
            "| Kind | Tag | Fee |\n| --- | --- | --- |\n| Hens | 1 | 3 |\n| Dogs |  | 4 |\n| Cats |  | 2 |",
        ),
    ],
    ids=range(12),
)
def test_a_pdf_reads_as_it_looks(read, content, text):
    assert read("rules.pdf", content) == text


GAPS = {
    "table.docx": (lambda: word(run("Fees:"), (200, "A table")), 'a picture, after "Fees:"'),
    "sum.docx": (lambda: word(run("Pay ") + math("nary", e="x")), 'an equation, after "Pay"'),
    "sign.docx": (lambda: word('<w:r><w:sym w:font="Ours" w:char="F041"/></w:r>'), "a symbol"),
    "object.docx": (lambda: word("<w:r><w:object/></w:r>"), "an embedded equation"),
    "table.html": (lambda: "<p>Fees:<p><img src=a.png alt='Fee table'>", 'a picture, after "Fees:"'),
    "tick.html": (lambda: "<table><tr><td>Cats<td><img src=a.png>", 'a picture in table 1, after "Cats"'),
    "icon.html": (lambda: "<table><tr><td>Cats<td><i class='fa fa-check'></i>", "a picture in table 1"),
    "table.pdf": (lambda: pdf(lines("A"), lines("Fees:") + picture(70, 400, 300, 80)), "a picture on page 2"),
    "tick.pdf": (lambda: pdf(grid(*FEES) + "200 610 m 203 605 l 210 615 l S"), "on page 1 in table 1"),
    "box.pdf": (lambda: pdf(lines("Cats") + "55 599 9 9 re S"), "check box or sign on page 1"),
    "turned.pdf": (lambda: pdf(lines(*WRAPPED) + at(300, 300, "Fee 9", turn="0 1 -1 0")), "sideways text"),
}


@pytest.mark.parametrize("name", GAPS)
def test_what_cannot_be_read_stops_the_reading_and_is_named(read, name):
    content, message = GAPS[name]
    with pytest.raises(InputError, match=f"{message}.*--save-text"):
        read(name, content())


def test_the_text_can_be_saved_corrected_and_used(tmp_path):
    page, saved = tmp_path / "rules.html", tmp_path / "rules.md"
    page.write_text("<p>Fees:<p><img src=a.png>")
    assert save_document_text(page, saved) == ['a picture, after "Fees:"']
    with pytest.raises(InputError, match="Replace each"):
        read_document(saved)
    saved.write_text(saved.read_text().replace("[[Not read: a picture]]", "Dogs pay 4."))
    with pytest.raises(InputError, match="may hold your corrections"):
        save_document_text(page, saved)
    assert read_document(saved) == "Fees:\n\nDogs pay 4."
