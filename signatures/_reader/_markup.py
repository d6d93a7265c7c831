"""Remove Markdown, HTML and LaTeX from a reply, so that "**not** eligible" reads as "not eligible"."""

import html
import re

# At the very start of a reply, `<s>` is a control token.
_STRUCK_TEXT = re.compile(
    r"~~[^~\n]{1,200}~~|<(del|strike)>[^<\n]{1,200}</\1>|(?<=[\s\S])<s>[^<\n]{1,200}</s>(?= ?\S)", re.I
)
_HTML_TAG = re.compile(
    r"</?(?:b|i|u|em|strong|mark|ins|code|span|font|small|big|p|div|br|li|ul|h\d|output|response)"
    r"(?: [^<>]{0,200})?/?>",
    re.I,
)
_LATEX_STYLE = re.compile(r"\\(?:text\w{0,2}|math\w{2}|emph|underline)\{([^{}]{0,200})\}")
_EMPHASIS = (
    re.compile(r"\*\*(?=\S)(.{1,200}?)\*\*", re.S),
    # A lone mark inside a word is a product or part of a name.
    re.compile(r"(?<![\w*])\*(?=[^\s*])([^*]{1,200})\*"),
    re.compile(r"(?<!\w)_{1,3}(?=[^\s_])(.{1,200}?)_{1,3}(?!\w)"),
    re.compile(r"[`\"'=\[]{1,2}(not|never|cannot|no longer)[`\"'=\]]{1,2}", re.I),
)
_NEGATION_SIGN = re.compile(r"\$?\\(?:neg|lnot)\b\$?|¬")
_ESCAPED_SIGN = re.compile(r"\\([_*$%& ])")
_HTML_ENTITY = re.compile(r"&#?\w{1,8};")
# Most sentences hold only these, and need none of the patterns above.
_NO_MARKUP = re.compile(r"[a-z0-9\s.,:;!?()$%/-]*")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufe0f\ufeff"))


def without_struck_text(text: str) -> str:
    return _STRUCK_TEXT.sub("", text)


def without_markup(text: str) -> str:
    text = _ESCAPED_SIGN.sub(r"\1", _HTML_TAG.sub("", text.translate(_INVISIBLE)))
    for pattern in (_LATEX_STYLE, _LATEX_STYLE, *_EMPHASIS):  # One LaTeX style may hold another.
        text = pattern.sub(r"\1", text)
    return _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def fold_wording(text: str) -> str:
    """Plain text in the one case, and with the one kind of quote and space, that the patterns expect."""
    quoted = text.casefold().replace("’", "'").replace("“", '"').replace("”", '"').replace("\u2011", "-")
    if not _NO_MARKUP.fullmatch(quoted):
        quoted = _NEGATION_SIGN.sub("not ", without_markup(quoted))
    return " ".join(quoted.split())
