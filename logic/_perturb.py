"""Alter code of either dialect for the paper's ablations, and list its facts for the memory probe."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from textwrap import dedent

from ..tasks.listing import Block, join_blocks, split_blocks
from ._listing import (
    CODE_TOKEN,
    QUESTION_NAME,
    CodeLine,
    is_code_name,
    outside_brackets,
    read_code_listing,
)

_RULE_LABEL = re.compile(r"(?<![a-z])rule_?\d+", re.IGNORECASE)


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
    listing = read_code_listing(code)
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
    if {"=>", "->", "|", "or"} & set(line.tokens) or line.tokens[0] == QUESTION_NAME:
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
