"""Find the part of a reply that the model meant to be read.

A server that does not know a model's chat template passes on its thinking and its control tokens, and
may let it run on into turns of its own invention.
"""

import re

from ._markup import without_struck_text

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


def without_thinking(reply: str) -> str:
    """The reply without its thinking and its control tokens, up to the token that ends the model's turn."""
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
