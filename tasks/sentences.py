"""Cut a text into sentences and sections without losing or altering a word.

Every pattern is anchored or bounded, so time is linear in the text."""

import re
from dataclasses import dataclass
from itertools import pairwise

_LIST_MARKER = re.compile(
    r"(?:[-*+–—]\s|[•◦▪‣●○■·・]|<li\b|\(?(?:\d{1,3}(?:\.\d{1,3}){0,5}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})[.)]\s)"
)
# "Rule1:", "Q:", "Annual income:" and "4.2 Refunds" each open a line of their own.
_LINE_LABEL = re.compile(
    r"[A-Z][\w'-]{0,20}(?: [\w'-]{1,20}){0,2}:(?:\s|$)|[*_]{0,2}\d{1,3}(?:\.\d{1,3}){1,5}[.*_]{0,3} [A-Z]|>"
)
_HTML_BLOCK_NAMES = r"(?:h[1-6]|p|li|tr|div|ul|ol|table|blockquote|dt|dd)"
_HTML_BLOCK_START = re.compile(rf"</?{_HTML_BLOCK_NAMES}\b", re.IGNORECASE)
_HTML_BLOCK_END = re.compile(rf"(?:</{_HTML_BLOCK_NAMES}|<br ?/?)>$", re.IGNORECASE)
_HTML_BLOCK_SEAM = re.compile(rf"(</{_HTML_BLOCK_NAMES}>)(?=\s*<{_HTML_BLOCK_NAMES}\b)", re.IGNORECASE)
_HTML_HEADING = re.compile(r"<h[1-6]\b", re.IGNORECASE)
_TEXT_HEADING = re.compile(r"#{1,6}\s|\*\*[^*]{1,80}\*\*$")
_TITLED_HEADING = re.compile(r"(?:(?i:section|part|article|chapter|schedule) [\dIVX]|§).{0,80}(?<![.,;:])$")
_RULED_LINE = re.compile(r"(?:={3,}|-{3,})$")

_CLOSING_MARKS = "\"'”’»)]*_」』）"
_OPENING_MARKS = "\"'“‘«([*_¿¡"
_SENTENCE_STOPS = ".!?…।॥؟۔։።။"
_UNSPACED_STOPS = "。！？"
_UNSPACED_SENTENCE = re.compile(
    rf"[^{_UNSPACED_STOPS}]*[{_UNSPACED_STOPS}]+[{re.escape(_CLOSING_MARKS)}]*|.+"
)
_NEVER_FINAL = re.compile(
    r"Mrs?|Ms|Dr|Prof|St|Mt|Rev|Hon|Gov|Sen|(?i:e\.g|i\.e|vs?|cf|viz|approx|incl|excl|esp|z\.b|bzw|ggf|vgl)"
)
_BEFORE_A_NUMBER = re.compile(
    r"(?i:nos?|nr|art|arts|sec|sect|ss?|para|paras|pp?|ch|cl|reg|regs|sch|fig|vol|ref|tel|ext|abs|max|min|ca?"
    r"|chap|subs|subsec|subd|par|pt|app|sched|tit|stat|apt|ste|rm|est|pg"
    r"|rs|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
)
# These end a sentence as often as not, so the next word decides.
_SOMETIMES_FINAL = re.compile(
    r"(?:[^\W\d_]{1,2}\.){1,5}[^\W\d_]|[A-ZА-Я]|Inc|Ltd|Co|Corp|Dept|Jr|Sr|etc"
    r"|(?:\w{3,5}\.?[-–/])?(?:Mon|Tues?|Wed|Thu|Thurs?|Fri|Sat|Sun|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)"
    r"|Ave|Blvd|Rd|Bldg|Bros|Assn|Assoc|Univ|Govt|Natl|Intl|Pty|Pvt|Mfg|Capt|Sgt|Lt|Col|Gen|Asst|Mgr|Div"
    # The names of statutes, as in "Cal. Civ. Proc. Code".
    r"|Civ|Crim|Proc|Pen|Lab|Ins|Bus|Com|Comp|Admin|Fam|Fin|Educ|Veh|Evid|Prop|Pub|Fed|Regs?|Stats?|Ann|Const"
    r"|Supp|Treas|Cal|Tex|Fla|Ill|Mass|Mich|Minn|Wash|Wis|Conn|Colo|Ariz|Del|Pa|Va|Ga|Md"
)
_SENTENCE_OPENER = re.compile(
    r"(?:A|An|The|This|That|These|Those|There|I|You|Your|He|She|It|We|They|My|Our|His|Her|Their|If|When|But"
    r"|And|However|In|For|To|Otherwise|All|Any|No|Do|Does|Can|Is|Are|Am|Will|What|How|Rule\d+)\b(?!\.)"
)
_DANGLING_WORD = re.compile(r"(?:,|\b(?:a|an|the|of|to|in|on|at|by|for|from|with|than|and|or|is|are))$")
_NUMBERING = re.compile(
    r"(?:[-+•>] )?(?:(?i:rule|section|article|clause|step|part|chapter|paragraph|item|schedule|appendix|annex"
    r"|(?:sec|sect|art|para|par|ch|cl|reg|no|s)\.?|§§?) ?)?"
    r"(?:(?:[A-Z][.-]?)?\d{1,4}[a-zA-Z]?(?:[.-]\d{1,4}){0,5}(?:\(\w{1,4}\)){0,3}|[a-zA-Z]|[ivxIVX]{2,5})\."
)
_EMPHASIS = re.compile(r"[*_]|</?\w{1,6}>")
_RULE_LABEL = re.compile(r"Rule\d{1,6}:")

# A line this long that stops in mid-sentence was wrapped by an editor, whatever comes next.
_WRAPPED_WIDTH = 60


@dataclass
class _TextBlock:
    """A paragraph, list item, heading or table row, as the lines that it was wrapped into."""

    lines: list[str]
    kind: str
    indent: int = 0

    def sentences(self) -> list[str]:
        text = " ".join(self.lines)
        return _sentences_of_paragraph(text) if self.kind in ("paragraph", "item") else [text]


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, each on one line. A heading or a table row counts as one sentence.

    Only white space changes: wrapped lines are joined, and runs of spaces become one.
    """
    return [sentence for block in _text_blocks(text) for sentence in block.sentences()]


def split_sections(text: str, max_sentences: int = 25) -> list[list[str]]:
    """The sentences of `text`, in sections of at most `max_sentences`.

    An HTML heading always starts a section, so passages that share a section of a page yield it
    identically. Other headings do so only where the text is too long to stay whole.
    """
    if max_sentences < 1:
        raise ValueError(f"max_sentences must be at least 1, not {max_sentences}.")
    sections = []
    for part in _cut_at_headings(_text_blocks(text), "html heading"):
        fits = sum(len(block.sentences()) for block in part) <= max_sentences
        for blocks in [part] if fits else _cut_at_headings(part, "heading"):
            sections += _pack_sections(blocks, max_sentences)
    return sections


def _text_blocks(text: str) -> list[_TextBlock]:
    blocks: list[_TextBlock] = []
    is_open = after_lead_in = False
    raws = _HTML_BLOCK_SEAM.sub("\\1\n", text).splitlines()
    # Where an editor wrapped the text, if it did: such lines are followed by one in lower case.
    width = max((len(raw) for raw, after in pairwise(raws) if after[:1].islower()), default=0)
    for above, raw in pairwise(["", *raws]):
        line = " ".join(raw.split())
        if not line:
            is_open = after_lead_in = False
            continue
        kind = "row" if "\t" in raw.strip() and not _LIST_MARKER.match(line) else _kind_of_line(line)
        if is_open and _RULED_LINE.match(line):
            blocks[-1].kind = "heading" if len(blocks[-1].lines) == 1 else blocks[-1].kind
        indent = len(raw) - len(raw.lstrip())
        if is_open and blocks[-1].kind == "item" and indent <= blocks[-1].indent:
            is_open = _may_continue_item(above.rstrip(), line, width)
        if is_open and kind == "paragraph" and _is_wrapped(blocks[-1].lines[-1], line, after_lead_in):
            blocks[-1].lines.append(line)
        else:
            blocks.append(_TextBlock([line], kind, indent))
        is_open = kind in ("paragraph", "item") and not _HTML_BLOCK_END.search(line[-15:])
        after_lead_in = after_lead_in or line.endswith(":")
    return blocks


def _kind_of_line(line: str) -> str:
    if _HTML_HEADING.match(line):
        return "html heading"
    if _TEXT_HEADING.match(line) or (_TITLED_HEADING.match(line) and len(line) < _WRAPPED_WIDTH):
        return "heading"
    if line.startswith(("|", "<tr")) or " | " in line or _RULED_LINE.match(line):
        return "row"
    return "item" if _LIST_MARKER.match(line) else "paragraph"


def _may_continue_item(above: str, line: str, wrapped_width: int) -> bool:
    """A line that is not indented under a list's item ends the list, unless it was plainly wrapped."""
    if line[0].islower() or above.endswith(".") or _DANGLING_WORD.search(above[-10:]):
        return True
    is_full = len(above) - 10 <= wrapped_width <= len(above) + len(line.partition(" ")[0])
    return is_full and not _SENTENCE_OPENER.match(line)


def _is_wrapped(previous: str, line: str, after_lead_in: bool) -> bool:
    """Whether `line` goes on with the sentence that `previous` left unfinished."""
    if _HTML_BLOCK_START.match(line) or _LINE_LABEL.match(line):
        return False
    last_word = previous.rpartition(" ")[2].rstrip(_CLOSING_MARKS)
    if last_word.endswith("."):
        return _is_abbreviation(last_word, line)
    if last_word.endswith(tuple(_SENTENCE_STOPS + _UNSPACED_STOPS + ":：")):
        return False
    if len(previous) >= _WRAPPED_WIDTH or _DANGLING_WORD.search(last_word):
        return True
    # Short lines under a lead-in are a list without bullets.
    return line[0].islower() and not after_lead_in


def _sentences_of_paragraph(text: str) -> list[str]:
    words = text.split(" ")
    sentences, start = [], 0
    for end in range(1, len(words)):
        if _ends_sentence(words[end - 1], words[end]) and not _awaits_its_rule(words, start, end):
            sentences.append(" ".join(words[start:end]))
            start = end
    sentences.append(" ".join(words[start:]))
    return [piece.strip() for sentence in sentences for piece in _UNSPACED_SENTENCE.findall(sentence)]


def _awaits_its_rule(words: list[str], start: int, end: int) -> bool:
    """Whether these words are a number, as in "Rule 2.", or a named rule that asks and then answers."""
    if end - start <= 3 and _NUMBERING.fullmatch(_EMPHASIS.sub("", " ".join(words[start:end])).strip()):
        return True
    return words[end - 1].endswith("?") and bool(_RULE_LABEL.fullmatch(words[start]))


def _ends_sentence(word: str, following: str) -> bool:
    word = word.rstrip(_CLOSING_MARKS)
    if not word.endswith(tuple(_SENTENCE_STOPS)):
        return False
    # "A:" is the reply in an exchange, which stays with its question.
    if following == "A:" or following.startswith("</") or following.lstrip(_OPENING_MARKS)[:1].islower():
        return False
    return not (word.endswith(".") and _is_abbreviation(word, following))


def _is_abbreviation(word: str, following: str) -> bool:
    """Whether the full stop after `word` leaves its sentence open."""
    stem = word[:-1].rpartition(">")[2].lstrip(_OPENING_MARKS)
    following = following.lstrip(_OPENING_MARKS)
    if _NEVER_FINAL.fullmatch(stem):
        return True
    if _BEFORE_A_NUMBER.fullmatch(stem) and (following[:1].isdigit() or following.startswith(tuple("£$€§"))):
        return True
    return bool(_SOMETIMES_FINAL.fullmatch(stem)) and not _SENTENCE_OPENER.match(following)


def _cut_at_headings(blocks: list[_TextBlock], kind: str) -> list[list[_TextBlock]]:
    parts: list[list[_TextBlock]] = []
    for block in blocks:
        if not parts or (block.kind == kind and parts[-1][-1].kind != "heading"):
            parts.append([])
        parts[-1].append(block)
    return parts


def _pack_sections(blocks: list[_TextBlock], limit: int) -> list[list[str]]:
    """Fill sections in order, cutting at the strongest bound that keeps them within `limit`."""
    # A run is a paragraph with the headings above it and the list or table below it.
    runs: list[list[list[str]]] = []
    after_heading = False
    for block in blocks:
        if not runs or not (after_heading or block.kind in ("item", "row")):
            runs.append([])
        runs[-1].append(block.sentences())
        after_heading = block.kind.endswith("heading")

    pieces: list[list[str]] = []
    for run in runs:
        units = [unit for block in run for unit in ([block] if len(block) <= limit else [[s] for s in block])]
        pieces += _join_while_fitting(units, limit)
    return _join_while_fitting(pieces, limit)


def _join_while_fitting(pieces: list[list[str]], limit: int) -> list[list[str]]:
    joined: list[list[str]] = []
    for piece in pieces:
        if not joined or len(joined[-1]) + len(piece) > limit:
            joined.append([])
        joined[-1] += piece
    return joined
