import json
import shutil
from datetime import date
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_file
from click.testing import CliRunner
from fastapi.testclient import TestClient
from policy_serving import BOOK, MOVED, RELOCATION

from code_prompting.cli import main
from code_prompting.policies import Type, load_policy
from code_prompting.policies.catalogues import languages_of, our_phrases, texts_of
from code_prompting.serving import Service, create_app

ROOT = Path(__file__).parents[2]


def test_every_phrase_of_ours_is_in_the_spanish_catalogue():
    files = [*ROOT.glob("policies/**/*.py"), *ROOT.glob("serving/**/*.[pj][ys]"), ROOT / "cli/interview.py"]
    keywords = dict.fromkeys(["phrase", "say", "_say"])
    found = (
        entry[1] if isinstance(entry[1], str) else entry[1][0]
        for file in files
        for entry in extract_from_file("python" if file.suffix == ".py" else "javascript", file, keywords)
    )
    said = set(filter(None, found))
    assert len(said) > 100
    assert said - set(our_phrases()) == set()


@pytest.mark.parametrize("path", [RELOCATION, BOOK])
def test_the_examples_are_translated_in_full(path):
    policy = load_policy(path)
    spanish = languages_of(policy)["es"]
    assert {text for text in texts_of(policy) if spanish.say(text) == text} <= {"gas"}


def test_one_policy_with_one_hash_speaks_the_language_that_is_asked_for():
    client = TestClient(create_app(load_policy(RELOCATION)))
    body = {"facts": MOVED | {"from_abroad": "no", "removal_bill": 1000.5}, "explain": True}
    english = client.post("/decide", json=body).json()
    spanish = client.post("/decide", json=body | {"language": "es"}).json()
    assert (spanish["policy"], spanish["outcomes"]) == (english["policy"], english["outcomes"])
    assert [verdict["answer"] for verdict in english["verdicts"]] == ["Yes", "£3,700.30"]
    assert [verdict["answer"] for verdict in spanish["verdicts"]] == ["Sí", "3.700,30\xa0GBP"]
    assert spanish["verdicts"][0]["reasons"][0]["rule"] == "El personal de agencia no puede pedirla."
    assert client.post("/decide", json=body, headers={"Accept-Language": "fr, es-MX;q=0.8"}).json() == spanish
    assert client.post("/decide", json={"language": "fr"}).json()["error"] == "language: Choose from en, es."


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"distance_km": "1,250"}, "No ponga punto ni coma entre los miles."),
        ({"distance_km": "1.255"}, "No ponga punto ni coma entre los miles."),
        ({"children": "-1"}, "Escriba un número entero. De 0 a 20."),
        ({"claimed_on": "2020-01-01"}, "La solicitud no puede ser anterior a la mudanza."),
    ],
)
def test_an_answer_is_refused_in_the_persons_language(facts, message):
    client = TestClient(create_app(Service(load_policy(RELOCATION), language="es")))
    assert message in client.post("/decide", json={"facts": MOVED | facts, "interview": True}).json()["error"]


def test_an_interview_in_spanish():
    facts = {name: MOVED[name] for name in ("moved_on", "claimed_on", "children", "removal_bill")}
    arguments = ["ask", str(RELOCATION), "--interactive", "--language", "es", "--facts", json.dumps(facts)]
    shown = CliRunner().invoke(main, arguments, "1\natrás\nTemporal\n80,5\nninguno\nsí\n").stdout
    assert "Respuesta: Sí" in shown
    assert "Contrato: temporal, y no de agencia." in shown
    assert "Distancia: 80,5 km, que es al menos 80 km." in shown
    assert "Respuesta: La ayuda por una mudanza desde el extranjero se acuerda" in shown


def test_a_catalogue_may_bring_a_language_that_we_lack_and_a_fuzzy_entry_is_not_used(cli):
    policy = load_policy(shutil.copy(RELOCATION, "my [1].policy"))
    entries = '#, fuzzy\r\nmsgid "yes"\r\nmsgstr "vielleicht"\r\n\r\nmsgid "no"\r\nmsgstr "nö"\r\n'
    Path("my [1].de_CH.po").write_text(entries, encoding="utf-8-sig")
    german = languages_of(policy)["de-CH"]
    assert [german.value(value) for value in (True, False, date(2025, 3, 1))] == ["yes", "nö", "1. März 2025"]
    assert german.value(12500, Type("float", unit="CHF")).replace("’", "'") == "CHF\xa012'500"
    assert "Start again" in texts_of(policy, "de") and "Start again" not in texts_of(policy, "es-MX")
    client = TestClient(create_app(policy))
    reply = client.post("/decide", json={"facts": {"contract": "agency"}, "explain": True, "language": "de"})
    assert reply.json()["verdicts"][0]["answer"] == "Nö"


@pytest.mark.parametrize(
    ("name", "content", "language", "message"),
    [
        ("grant.es.po", b"", "fr", "Write grant.fr.po"),
        ("grant.es.po", b"", "klingon", "is not a language's code"),
        ("grant.old.po", b"", "en", "in the name of grant.old.po"),
        ("grant.es.po", b'msgid "yes"\nmsgstr "s\xed"', "es", "not a gettext file in UTF-8"),
        ("grant.es.po", b"yes = si", "es", "not a gettext file in UTF-8"),
        ("grant.es.po", b'msgid "In {0}."\nmsgstr "En {0.real}."', "es", "must keep its places in braces"),
    ],
)
def test_a_bad_catalogue_says_what_to_do(cli, name, content, language, message):
    shutil.copy(RELOCATION, "grant.policy")
    Path(name).write_bytes(content)
    assert message in cli("ask", "grant.policy", "--language", language, code=2).stderr
