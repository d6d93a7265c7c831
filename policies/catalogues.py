"""Other languages: our own gettext catalogues, and those that a policy keeps beside it.

A catalogue is no part of the policy's text, so one hash stands for every language. This is apart from
`language.py`, which an exported policy copies, because it needs Babel.
"""

import glob
import re
from collections.abc import Iterator
from datetime import date
from decimal import MAX_PREC, Decimal, localcontext
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.dates import format_date
from babel.messages.pofile import PoFileError, read_po
from babel.numbers import format_currency, format_decimal, get_decimal_symbol, is_currency

from ..support import InputError
from . import nodes
from .language import ENGLISH, Language
from .policy import Policy
from .types import Type
from .wording import SHORTEST_NAME, in_words, question_of

_OURS = {path.stem: path for path in Path(__file__).with_name("locales").glob("*.po")}
_BRACES = re.compile(r"\{[^{}]*\}|[{}]")


class CatalogueLanguage(Language):
    """A language whose words come from catalogues, and whose numbers, money and dates come from Babel."""

    def __init__(self, code: str, words: dict[str, str]) -> None:
        super().__init__(code, words)
        self._locale = code.replace("-", "_")  # A `Locale` would take all its data along to each worker.
        self.has_decimal_comma = get_decimal_symbol(self._locale) == ","

    def number(self, number: Decimal, is_grouped: bool) -> str:
        with localcontext(prec=MAX_PREC):  # Babel would fail on more than 28 digits.
            return format_decimal(number, None, self._locale, False, group_separator=is_grouped)

    def money(self, amount: Decimal, currency: str) -> str:
        if not is_currency(currency):
            return super().money(amount, currency)
        usual = Locale.parse(self._locale).currency_formats["standard"]
        places = f"{amount:f}".partition(".")[2]
        pattern = usual.pattern.replace(".00", places and f".{'0' * len(places)}")
        with localcontext(prec=MAX_PREC):
            return format_currency(amount, currency, pattern, self._locale, currency_digits=False)

    def day(self, day: date) -> str:
        return format_date(day, "long", self._locale)


def languages_of(policy: Policy | None, first: str = "en") -> dict[str, Language]:
    """The languages that a policy speaks, by their codes: `first`, and those of the catalogues beside it.

    >>> from code_prompting import load_policy
    >>> spanish = languages_of(load_policy("examples/relocation/relocation.policy"))["es"]
    >>> spanish.say("Did you move from abroad?"), spanish.value(date(2025, 3, 1))
    ('¿Se mudó desde el extranjero?', '1 de marzo de 2025')
    """
    own, first = dict(_beside(Path(policy.name).expanduser())) if policy else {}, _code(first)
    if first.partition("-")[0] != "en" and not _for(first, _OURS, own):
        wanted = catalogue_path(policy.name, first) if policy else "a catalogue"
        advice = f"Write {wanted}, or draft it with `translate`."
        raise InputError(f"Nothing is translated into {first!r}. {advice}")
    languages = {}
    # A policy that needs no catalogue to speak `first` is written in it, and so does not speak English.
    for code in [first, *own, "en" if _for(first, own) else first]:
        words = {text: said for path in _for(code, _OURS, own) for text, said in read_catalogue(path).items()}
        languages[code] = CatalogueLanguage(code, words) if words or code != "en" else ENGLISH
    return languages


def _for(code: str, *shelves: dict[str, Path]) -> list[Path]:
    """From each set, the catalogue of a language, and then that of its regional form, such as `es-MX`."""
    names = dict.fromkeys([code.partition("-")[0], code])
    return [files[name] for files in shelves for name in names if name in files]


def catalogue_path(policy: str | Path, code: str) -> Path:
    """`grant.es.po` beside `grant.policy`, or `es.po` in a rule book's folder."""
    path, name = Path(policy).expanduser(), f"{_code(code).replace('-', '_')}.po"
    return path / name if path.is_dir() else path.with_name(f"{path.stem}.{name}")


def _beside(policy: Path) -> Iterator[tuple[str, Path]]:
    folder, start = (policy, "") if policy.is_dir() else (policy.parent, f"{policy.stem}.")
    for path in sorted(folder.glob(f"{glob.escape(start)}*.po")) if policy.exists() else ():
        if "." not in (code := path.stem.removeprefix(start)):
            yield _code(code, f" in the name of {path}"), path


def _code(written: str, where: str = "") -> str:
    """A language's code as browsers write it, such as `pt-BR`."""
    try:
        return str(Locale.parse(written.strip().replace("-", "_"))).replace("_", "-")
    except (ValueError, UnknownLocaleError):
        problem = f"{written!r}{where} is not a language's code."
        raise InputError(f"{problem} Use one such as es or pt_BR.") from None


def read_catalogue(path: Path) -> dict[str, str]:
    """As in gettext's own tools, an entry that is empty or marked `fuzzy` is not used."""
    try:
        entries = read_po(path.read_text(encoding="utf-8-sig").splitlines(), abort_invalid=True)
    except (PoFileError, ValueError) as error:
        raise InputError(f"{path} is not a gettext file in UTF-8: {error}. Mend it, or remove it.") from None
    words = {e.id: str(e.string) for e in entries if type(e.id) is str and e.id and e.string and not e.fuzzy}
    for text, said in words.items():
        if "{0}" in text and set(_BRACES.findall(said)) != set(_BRACES.findall(text)):
            raise InputError(f"{path}: the translation of {text!r} must keep its places in braces. Mend it.")
    return words


def our_phrases() -> list[str]:
    """Every phrase of our own that a person may read, in English."""
    return list(read_catalogue(_OURS["es"]))


def texts_of(policy: Policy, code: str = "es") -> list[str]:
    """What a policy's catalogue translates. That includes our own phrases, in a language that we lack."""
    texts, ours = [*_texts_in(policy.case)], our_phrases()
    texts += (text for each in policy.outcomes for text in (question_of(each), *_texts_in(each.type)))
    texts += (comment.text for comment in policy.comments)
    texts += (_text_at(node) for definition in policy.book.definitions for node in definition.walk())
    own = [text for text in dict.fromkeys(texts) if text and text not in ours]
    return own if _for(_code(code), _OURS) else own + ours


def _texts_in(type: Type) -> Iterator[str]:
    yield from (option for option in type.options if isinstance(option, str))
    yield from _texts_in(type.item) if type.item else ()
    yield in_words(type.name) if type.name != "Case" else ""
    for field in type.fields:
        yield from (field.question, in_words(field.name, field.type.unit), *_texts_in(field.type))


def _text_at(node: nodes.Node) -> str:
    """The name or the message at a place in the code, if reasons may show it."""
    match node:
        case nodes.Constant(value=str(text)):
            return text
        case nodes.Name(name=name) if len(name) < SHORTEST_NAME:
            return ""
        case nodes.Name(name=name) | nodes.Call(function=nodes.Function(name=name)):
            return in_words(name, node.type.unit)
    return in_words(node.name) if isinstance(node, nodes.Definition) else ""
