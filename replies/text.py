"""Find the part of a reply that the model meant to be read, take off its markup, and split it in sentences.

A server that does not know a model's chat template passes on its thinking and its control tokens, and
may let it run on into turns of its own invention.
"""

import html
import re
from collections.abc import Iterator, Sequence

_THINKING = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reasoning|analysis|scratch_?pad|inner_monologue)"
_THINKING_OPENS = re.compile(
    rf"[<◁]\|?{_THINKING}\|?[>▷]|(?<!\w)\[(?:think(?:ing)?|thought)\]"
    rf"|<\|(?:begin|start)_(?:of_)?{_THINKING}\|>|<\|{_THINKING}_(?:begin|start)\|>"
    rf"|<\|channel\|?> ?{_THINKING}"
    r"|\Aanalysis(?=(?-i:[A-Z]))",  # gpt-oss, when the server strips the tokens but not the channels' names
    re.I,
)
_THINKING_CLOSES = re.compile(
    rf"[<◁]\|?/{_THINKING}\|?[>▷]|\[/(?:think(?:ing)?|thought)\]"
    rf"|<\|end_(?:of_)?{_THINKING}\|>|<\|{_THINKING}_end\|>"
    r"|<\|channel\|> ?final(?: ?<\|constrain\|>\w{1,12})?|<channel\|>"
    r"|assistantfinal|\[begin final response\]",
    re.I,
)
_CONTROL_TOKEN = re.compile(
    r"<[|｜][\w▁/ ]{1,40}[|｜]?>|<\w{1,20}\|>|\[\|\w{1,20}\|\]|<\w{3,5}_of_turn>|<(?:bos|eos|pad)>"
    r"|</s>|\A\s*+<s>|\[/?INST\]|\[END FINAL RESPONSE\]",
    re.I,
)
# Any other control token only wraps some text, as `<|begin_of_box|>` does.
_TURN_BOUNDARY = re.compile(
    r"turn|im_|eo[stm]|text|sentence|header|user|human|system|assistant|inst|/s>|\|(?:start|end|call)\|", re.I
)
_ROLE_AFTER_TOKEN = re.compile(r"\A(?:assistant|model)[ \t]*+(?:\n|\Z)", re.I)
_REPLY_PREFIX = re.compile(r"\s*+(?:(?:AI|assistant):\s*+)?(?:\**+reasoning\**+:\**+)?", re.I)
_INVENTED_TURN = re.compile(r"^[#* \t]{0,6}(?:human|user|system|instruction)\*{0,2}:", re.I | re.M)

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

_PROBLEM_HEADING = re.compile(
    r"[#*\s]{0,8}(?:(?:next|new|another) )?"
    r"(?:question|q|problem|example|document|scenario|context|rules|facts|input|AI|assistant)"
    r"(?: ?\d{1,3})?\*{0,2}(?::|$)",
    re.I,
)
# A line that is wrapped after "not" runs on, or the next would say the opposite.
_LINE_END = r"(?<!\bnot)\n|(?<=or not)\n|\n(?![a-z])"
_SENTENCE_END = _LINE_END + r"|(?<=[.!?])(?=[ \t])|(?<=[.!?])[\"'”*)`]{1,3}(?=[ \t]++[^a-z])|(?<=[。！？])"
_CLOSING_PUNCTUATION = re.compile(r"[.!?。！？][\"'”*)`_]{0,3}$")
_DANGLING_END = re.compile(
    r"(?:[,:=(#]|\b(?:the|an?|and|or|but|that|if|whether|because|since|so|therefore|thus|of|is|are|does|can"
    r"|will|we|conclude|(?<!or )not))$",
    re.I,
)

SECOND_THOUGHTS = re.compile(
    r"\b(?:wait(?=\W{2}|\W?$)|actually,|hold on|hmm+|oops|correction|scratch that"
    r"|on (?:second thought|reflection)"
    r"|re-?(?:consider|check|read|think|examin)|double-check|I was wrong|my mistake|I made a mistake"
    r"|that(?:'s| is| was) (?:wrong|incorrect|not right)|I (?:missed|overlooked|misread))",
    re.I,
)


def without_thinking(reply: str) -> str:
    """The reply without its thinking and its control tokens, up to the token that ends the model's turn."""
    # Most replies hold no tag or token, and the patterns are slow on a long one.
    if not any(mark in reply.lower() for mark in ("<", "[", "◁", "analysis", "assistantfinal")):
        return reply.replace("\r\n", "\n")
    # Some chat templates open the block in the prompt, and a cut reply never closes it.
    *closed, rest = _THINKING_CLOSES.split(reply)
    spoken = [parts[0] for piece in closed if len(parts := _THINKING_OPENS.split(piece, 1)) > 1]
    text = "".join([*spoken, _THINKING_OPENS.split(rest, 1)[0]]).replace("\r\n", "\n")
    return _without_control_tokens(text)


def own_turn(reply: str) -> str:
    """As `without_thinking`, and also without struck-out words, a speaker's name, or invented turns."""
    text = _INVENTED_TURN.split(without_thinking(without_struck_text(reply)), 1)[0]
    return _REPLY_PREFIX.sub("", text, count=1).strip()


def _without_control_tokens(text: str) -> str:
    first, *later = _CONTROL_TOKEN.split(text)
    kept, has_spoken = [first], bool(first.strip())
    for token, piece in zip(_CONTROL_TOKEN.findall(text), later, strict=True):
        is_users_turn = "user" in token.lower() or token == "[INST]" or piece.partition("\n")[0] == "user"
        if _TURN_BOUNDARY.search(token) and (has_spoken or is_users_turn):
            break
        kept.append(piece if has_spoken else _ROLE_AFTER_TOKEN.sub("", piece))
        has_spoken = has_spoken or bool(kept[-1].strip())
    return "".join(kept)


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


def sentence_bounds(text: str, unbroken: Sequence[str] = ()) -> Iterator[tuple[int, int]]:
    """Where each sentence or line of code starts and ends. None ends inside a phrase of `unbroken`."""
    kept = [re.escape(phrase) for phrase in unbroken if ". " in phrase]
    start = 0
    for boundary in re.finditer(
        "|".join([*kept, rf"(?P<end>{_SENTENCE_END}|\Z)"]), text, re.I if kept else 0
    ):
        if boundary["end"] is not None:
            if text[start : boundary.end()].strip():
                yield start, boundary.end()
            start = boundary.end()


def heads_problem(line: str) -> bool:
    """Whether a line starts as a problem or a new turn does, with a heading such as `Question:`."""
    return bool(_PROBLEM_HEADING.match(line))


def is_punctuated(sentence: str) -> bool:
    """Whether a sentence has its closing punctuation."""
    return bool(_CLOSING_PUNCTUATION.search(sentence[-5:]))


def breaks_off(sentence: str) -> bool:
    """Whether a sentence visibly stops in the middle: in a quotation, in brackets or on a linking word."""
    return not is_punctuated(sentence) and (
        sentence.count('"') % 2 == 1
        or sentence.count("(") > sentence.count(")")
        or bool(_DANGLING_END.search(sentence, max(0, len(sentence) - 12)))
    )
