"""Other languages: our own gettext catalogues, and those that a policy keeps beside it.

A catalogue is no part of the policy's text, so one hash stands for every language. This is apart from
`language.py`, which an exported policy copies, because it needs Babel.
"""

import glob
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from fractions import Fraction
from gettext import NullTranslations
from pathlib import Path
from string import Formatter

from babel import Locale, UnknownLocaleError
from babel.dates import format_date
from babel.messages.pofile import PoFileError, read_po
from babel.numbers import format_currency, format_decimal, get_decimal_symbol, is_currency

from ..support import InputError
from . import nodes
from .language import ENGLISH, Language
from .policy import Policy
from .types import Type
from .wording import in_words

_OURS = Path(__file__).with_name("locales")


class CatalogueLanguage(Language):
    """A language whose words come from catalogues, and whose numbers, money and dates come from Babel."""

    def __init__(self, locale: Locale, words: dict[str, str]) -> None:
        super().__init__(_code_of(locale), _Words(words))
        self._locale = str(locale)  # A `Locale` would take all its data along to each worker.
        self.has_decimal_comma = get_decimal_symbol(locale) == ","

    def number(self, number: Fraction, places: int) -> str:
        is_grouped = abs(number) >= 10_000  # 2024 may be a year.
        return format_decimal(_decimal(number), None, self._locale, False, group_separator=is_grouped)

    def money(self, amount: Fraction, places: int, currency: str) -> str:
        if not is_currency(currency):
            return super().money(amount, places, currency)
        usual = Locale.parse(self._locale).currency_formats["standard"].pattern
        pattern = usual.replace(".00", f".{'0' * places}" if places else "")
        return format_currency(_decimal(amount), currency, pattern, self._locale, currency_digits=False)

    def day(self, day: date) -> str:
        return format_date(day, "long", self._locale)


class _Words(NullTranslations):
    def __init__(self, words: dict[str, str]) -> None:
        super().__init__()
        self._words = words

    def gettext(self, message: str) -> str:
        return self._words.get(message, message)


def _decimal(number: Fraction) -> Decimal:
    return Decimal(number.numerator) / number.denominator


def languages_of(policy: Policy | None, first: str = "en") -> dict[str, Language]:
    """The languages that a policy speaks, by their codes: `first`, and those of the catalogues beside it.

    >>> from code_prompting import load_policy
    >>> spanish = languages_of(load_policy("examples/relocation/relocation.policy"))["es"]
    >>> spanish.say("Did you move from abroad?"), spanish.value(date(2025, 3, 1))
    ('¿Se mudó desde el extranjero?', '1 de marzo de 2025')
    """
    files, first = (
        dict(_catalogues(Path(policy.name).expanduser())) if policy else {},
        _code_of(_locale(first)),
    )
    if first.partition("-")[0] != "en" and not (_for(first, files) or _for(first, dict(_catalogues(_OURS)))):
        wanted = catalogue_path(policy.name, first) if policy else "a catalogue"
        raise InputError(
            f"Nothing is translated into {first!r}. Write {wanted}, or draft it with `translate`."
        )
    # A policy that needs no catalogue to speak `first` is written in it, and so does not speak English.
    codes = [first, *files, *(["en"] if _for(first, files) else [])]
    return {code: _language(code, files) for code in codes}


def _language(code: str, files: dict[str, Path]) -> Language:
    paths = [*_for(code, dict(_catalogues(_OURS))), *_for(code, files)]
    words = {text: said for path in paths for text, said in read_catalogue(path).items()}
    return CatalogueLanguage(_locale(code), words) if words or code != "en" else ENGLISH


def _for(code: str, files: dict[str, Path]) -> list[Path]:
    """The catalogue of a language, and then that of its regional form, such as `es-MX`."""
    return [files[name] for name in dict.fromkeys([code.partition("-")[0], code]) if name in files]


def catalogue_path(policy: str | Path, code: str) -> Path:
    """`grant.es.po` beside `grant.policy`, or `es.po` in a rule book's folder."""
    path, name = Path(policy).expanduser(), f"{_locale(code)}.po"
    return path / name if path.is_dir() else path.with_name(f"{path.stem}.{name}")


def _catalogues(policy: Path) -> Iterator[tuple[str, Path]]:
    folder, start = (policy, "") if policy.is_dir() else (policy.parent, f"{policy.stem}.")
    for path in sorted(folder.glob(f"{glob.escape(start)}*.po")) if policy.exists() else ():
        if "." not in (code := path.stem.removeprefix(start)):
            yield _code_of(_locale(code, f" in the name of {path}")), path


def _locale(code: str, where: str = "") -> Locale:
    try:
        return Locale.parse(code.strip().replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise InputError(f"{code!r}{where} is not a language's code. Use one such as es or pt_BR.") from None


def _code_of(locale: Locale) -> str:
    return str(locale).replace("_", "-")


def read_catalogue(path: Path) -> dict[str, str]:
    """As in gettext's own tools, an entry that is empty or marked `fuzzy` is not used."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        entries = [entry for entry in read_po(lines, abort_invalid=True) if entry.id and not entry.fuzzy]
    except (PoFileError, ValueError) as error:
        raise InputError(f"{path} is not a gettext file in UTF-8: {error}. Mend it, or remove it.") from None
    words = {
        e.id: e.string for e in entries if isinstance(e.id, str) and isinstance(e.string, str) and e.string
    }
    for text, said in words.items():
        if "{0}" in text and _places(said) != _places(text):
            raise InputError(f"{path}: the translation of {text!r} must keep its places in braces. Mend it.")
    return words


def _places(text: str) -> set[tuple[str | None, ...]] | None:
    try:
        return {tuple(place) for _, *place in Formatter().parse(text) if place[0] is not None}
    except ValueError:
        return None


def our_phrases() -> list[str]:
    """Every phrase of our own that a person may read, in English."""
    return list(read_catalogue(_OURS / "es.po"))


def texts_of(policy: Policy, code: str = "es") -> list[str]:
    """What a policy's catalogue translates. That includes our own phrases, in a language that we lack."""
    texts = [*_texts_in(policy.case)]
    for outcome in policy.outcomes:
        texts += [in_words(outcome.question) if outcome.question.isidentifier() else outcome.question]
        texts += _texts_in(outcome.type)
    texts += (comment.text for comment in policy.comments)
    for node in (node for definition in policy.book.definitions for node in definition.walk()):
        texts += _texts_at(node)
    ours = our_phrases()
    is_shipped = _for(_code_of(_locale(code)), dict(_catalogues(_OURS)))
    own = [text for text in dict.fromkeys(texts) if text and text not in ours]
    return own if is_shipped else own + ours


def _texts_in(type: Type) -> Iterator[str]:
    yield from (option for option in type.options if isinstance(option, str))
    yield from _texts_in(type.item) if type.item else ()
    yield in_words(type.name) if type.name != "Case" else ""
    for field in type.fields:
        yield from (field.question, in_words(field.name, field.type.unit), *_texts_in(field.type))


def _texts_at(node: nodes.Node) -> Iterator[str]:
    """The names and messages in the code that reasons may show."""
    match node:
        case nodes.Constant(value=str(text)):
            yield text
        case nodes.Name(name=name) if len(name) > 2:
            yield in_words(name, node.type.unit)
        case nodes.Call(function=function):
            yield in_words(function.name, node.type.unit)
        case nodes.Definition(name=name):
            yield in_words(name)
