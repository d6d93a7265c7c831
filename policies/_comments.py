"""The comments of a policy, each tied to the code that it stands over."""

import io
import re
import tokenize
from dataclasses import dataclass, replace

_MARK = re.compile(r"(assumed|fitted|note)\s*:\s*", re.IGNORECASE)
_VERSION = re.compile(r"policy\s+\d+", re.IGNORECASE)
_LAYOUT = (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_WRAPPED_WIDTH = 76  # A line as long as this, with no full stop, is taken to go on below.


@dataclass(frozen=True)
class Comment:
    """A sentence that a policy quotes, or a remark on how the document was read.

    Attributes:
        kind: `quote`, `assumed` or `fitted`.
        text: The words, without `#` or the kind, and with wrapped lines joined.
        line: The line on which the comment starts.
        code_line: The line of code that it stands over, or beside.
    """

    kind: str
    text: str
    line: int
    code_line: int


def read_comments(source: str) -> tuple[Comment, ...]:
    """All the comments but those marked `# note:`, which are only for people who read the file."""
    placed: list[Comment] = []
    waiting: list[Comment] = []
    code_line, wrapping_line, is_long = 0, 0, False
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        line = token.start[0]
        if token.type != tokenize.COMMENT:
            if token.type not in _LAYOUT:
                placed += [replace(comment, code_line=line) for comment in waiting]
                waiting, code_line = [], token.end[0]
            continue
        text = token.string.lstrip("#").strip()
        if not any(map(str.isalnum, text)) or (line == 1 and _VERSION.fullmatch(text)):
            continue
        mark = _MARK.match(text)
        if waiting and line == wrapping_line + 1 and not mark and (is_long or text[0].islower()):
            waiting[-1] = replace(waiting[-1], text=f"{waiting[-1].text} {text}")
        else:
            comment = Comment(
                mark[1].lower() if mark else "quote", text[mark.end() if mark else 0 :], line, line
            )
            (placed if line == code_line else waiting).append(comment)
        wrapping_line = 0 if text.rstrip("\"')”").endswith((".", "!", "?")) else line
        is_long = token.end[1] >= _WRAPPED_WIDTH or text.endswith(",")
    return tuple(comment for comment in (*placed, *waiting) if comment.kind != "note")
