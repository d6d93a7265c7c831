"""What the paper's studies do with code of either dialect: alter it, list its facts, and measure it."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from textwrap import dedent

from ..tasks.listing import PART_HEADINGS, Block, join_blocks, split_blocks
from .listing import CODE_TOKEN, QUESTION_NAME, CodeLine, is_code_name, outside_brackets, read_listing
from .rule_code import ARROWS

_RULE_LABEL = re.compile(r"(?<![a-z])rule_?\d+", re.IGNORECASE)
_BUILT_IN = frozenset({"abs", "all", "any", "len", "max", "min", "print", "range", "round", "sum"})


def anonymize(code: str) -> str:
    """Rename variables to `var_1`, `var_2`... and predicates to `function_1`..., in order of appearance.

    Comments, keywords, strings and `question` stay. So do rule labels and the preferences between them,
    which carry no meaning of their own and which the comments refer to.

    >>> anonymize("may_vote = age >= 18")
    'var_1 = var_2 >= 18'
    """
    called = {match[0] for match in CODE_TOKEN.finditer(code) if code.startswith("(", match.end())}
    renamed: dict[str, str] = {}
    counts = Counter[str]()

    def rename(match: re.Match[str]) -> str:
        name = match[0]
        if not is_code_name(name) or name == QUESTION_NAME or _RULE_LABEL.search(name):
            return name
        if name not in renamed:
            kind = "function" if name in called else "var"
            counts[kind] += 1
            renamed[name] = f"{kind}_{counts[kind]}"
        return renamed[name]

    return CODE_TOKEN.sub(rename, code)


def remove_comments(code: str) -> str:
    """Drop whole-line and trailing comments, and the lines that are then empty.

    >>> remove_comments("# I am 34.\\nage = 34  # years")
    'age = 34'
    """
    bare = CODE_TOKEN.sub(lambda match: "" if match.lastgroup == "comment" else match[0], code)
    return "\n".join(line.rstrip() for line in bare.splitlines() if line.strip())


def randomize_code(code: str, donors: Sequence[str], rng: random.Random) -> str:
    """Keep each whole-line comment, and replace the code under it with code of a sentence from `donors`.

    >>> randomize_code("# I am 34.\\nage = 34", ["# I rent.\\nis_tenant = True"], random.Random(0))
    '# I am 34.\\nis_tenant = True'

    Args:
        code: Commented code. A comment that has no code gets none.
        donors: The commented code of other problems. Their questions, and pieces that `code` has too, are
            drawn only if there is nothing else. If they have no code at all, only the comments are left.
        rng: The source of randomness.
    """
    blocks = split_blocks(code)
    own = {_bare_piece(block) for block in blocks}
    pieces = [piece for donor in donors for block in split_blocks(donor) if (piece := _bare_piece(block))]
    pool = [piece for piece in pieces if piece not in own and _stands_alone(piece)] or pieces or [""]
    return join_blocks(Block(block.sentence, block.code and rng.choice(pool)) for block in blocks)


def _bare_piece(block: Block) -> str:
    return dedent(remove_comments(block.code))


def _stands_alone(piece: str) -> bool:
    return not re.match(rf"(elif|else|{QUESTION_NAME})\b", piece) and not piece.endswith(":")


def fact_assignments(code: str) -> list[tuple[str, str]]:
    """The left side and the value, as written, of each plain fact that the scenario or the history sets.

    A bare fact has the value "True" and a negated one "False". A fact that is set twice has its last
    value, and None is no fact. Without headings, every unconditional plain assignment counts.

    >>> fact_assignments("age = 34; not is_member")
    [('age', '34'), ('is_member', 'False')]
    """
    listing = read_listing(code)
    has_parts = any(listing.parts)
    facts: dict[str, str] = {}
    body_indent = None
    for line in listing.lines:
        if body_indent is not None and line.indent > body_indent:
            continue
        body_indent = line.indent if line.opens_body else None
        in_scenario = not has_parts or listing.parts[line.block] in ("scenario", "history")
        if in_scenario and not line.opens_body:
            facts.update(_plain_facts(line))
    return list(facts.items())


def _plain_facts(line: CodeLine) -> list[tuple[str, str]]:
    if {*ARROWS, "|", "or"} & set(line.tokens) or line.tokens[0] == QUESTION_NAME:
        return []
    matches = list(CODE_TOKEN.finditer(line.text))
    cuts = [index for index, token in outside_brackets(line.tokens) if token in ("&", "&&", "and")]
    spans = zip([-1, *cuts], [*cuts, len(matches)], strict=True)
    found = [_plain_fact(matches[start + 1 : end], line.tokens[start + 1 : end]) for start, end in spans]
    facts = [fact for fact in found if fact]
    return facts if len(facts) == len(found) else []


def _plain_fact(matches: list[re.Match[str]], tokens: tuple[str, ...]) -> tuple[str, str] | None:
    def written(start: int, end: int) -> str:
        return matches[start].string[matches[start].start() : matches[end - 1].end()]

    start = int(tokens[:1] in (("not",), ("!",), ("~",)))
    sign = next((index for index, token in outside_brackets(tokens) if token in ("=", "==")), len(tokens))
    left, value = tokens[start:sign], tokens[sign + 1 :] if sign < len(tokens) else ("True",)
    outline = [token for _, token in outside_brackets(left)]
    if not (outline and is_code_name(outline[0]) and outline[1:] in ([], [")"])):
        return None
    is_formula = len(value) > 1 and is_code_name(value[0]) or value[:1] == ("not",)
    if value in ((), ("None",)) or is_formula or _RULE_LABEL.search(" ".join(tokens)):
        return None
    if start:
        opposite = {"True": "False", "False": "True"}.get(" ".join(value))
        return (written(start, sign), opposite) if opposite else None
    return written(0, sign), written(sign + 1, len(tokens)) if sign < len(tokens) else "True"


def translation_quality(translations: Iterable[tuple[Sequence[str], str]]) -> dict[str, float]:
    """Measure pairs of source sentences and commented code. A figure with nothing to count is 0.

    - `sentences_kept`: % of source sentences that are comments, white space and a final period aside.
    - `sentences_without_code`: % of comments, headings aside, that have no code before the next comment.
    - `missing_question`, `if_without_body`: % of translations.
    - `unset_names`: mean number of names, or predicates in logic rules, that are used but never set.
    - `lines_of_code`: mean number of lines that are neither blank nor comments.
    - `condition_share`: % of those lines that are an `if`, an `elif` or a logic rule.

    >>> translation_quality([(["I am 34."], "# I am 34.\\nage = 34")])["sentences_kept"]
    100.0
    """
    total = Counter[str]()
    for sentences, code in translations:
        total.update(_counts(sentences, code))

    def mean(count: str, among: str = "translations") -> float:
        return total[count] / total[among] if total[among] else 0.0

    return {
        "translations": total["translations"],
        "sentences_kept": 100 * mean("kept", "sentences"),
        "sentences_without_code": 100 * mean("uncoded", "comments"),
        "missing_question": 100 * mean("missing_question"),
        "if_without_body": 100 * mean("if_without_body"),
        "unset_names": mean("unset_names"),
        "lines_of_code": mean("lines"),
        "condition_share": 100 * mean("conditions", "lines"),
    }


def _counts(sentences: Sequence[str], code: str) -> dict[str, int]:
    blocks, listing = split_blocks(code), read_listing(code)
    comments = [block for block in blocks if block.sentence not in ("", *PART_HEADINGS.values())]
    sources = Counter(filter(None, map(_comparable, sentences)))
    lines = listing.lines
    return {
        "translations": 1,
        "sentences": sources.total(),
        "kept": (sources & Counter(_comparable(block.sentence) for block in blocks)).total(),
        "comments": len(comments),
        "uncoded": sum(not block.code for block in comments),
        "missing_question": not any(ln.marks_answer or ln.tokens[:2] == (QUESTION_NAME, "=") for ln in lines),
        "if_without_body": any(
            listing.lacks_body(index) for index, line in enumerate(lines) if line.tokens[0] in ("if", "elif")
        ),
        "unset_names": len(_unset_names(lines)),
        "lines": sum(len(block.code.splitlines()) for block in blocks),
        "conditions": sum(ln.tokens[0] in ("if", "elif") or _implication(ln) is not None for ln in lines),
    }


def _comparable(sentence: str) -> str:
    # A Markdown title's own `#` signs merge with the comment's.
    return "".join(sentence.split()).lstrip("#").removesuffix(".")


def _implication(line: CodeLine) -> int | None:
    return next((index for index, token in enumerate(line.tokens) if token in ARROWS), None)


def _unset_names(lines: list[CodeLine]) -> set[str]:
    is_logic = any(_implication(line) is not None for line in lines)

    def names(tokens: Sequence[str]) -> set[str]:
        # The arguments of a predicate are things, which nothing sets.
        pairs = zip(tokens, [*tokens[1:], ""], strict=False)
        return {name for name, after in pairs if is_code_name(name) and (after == "(" or not is_logic)}

    used, assigned = set[str](), set[str]()
    for line in lines:
        tokens, arrow = line.tokens, _implication(line)
        sign = next((index for index, token in outside_brackets(tokens[:arrow]) if token == "="), None)
        if line.opens_body:
            used |= names(tokens)
        elif arrow is None and sign is None:
            assigned |= names(tokens)
        else:
            start, end = sign or 0, len(tokens) if arrow is None else arrow
            assigned |= names(tokens[:start]) | names(tokens[end:])
            used |= names(tokens[start:end])
    return used - assigned - _BUILT_IN
