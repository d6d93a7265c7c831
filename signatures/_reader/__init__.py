"""Reads the answer out of a model's reply. It never sees the gold answer.

`_turn` finds the part of a reply that the model meant to be read. `_values` reads a number or a date from
it, and `_spans` reads quoted phrases. For labels, `_marks` and `_prose` judge each sentence, and
`_weighing` chooses among them.

Every pattern here bounds its repeats or cannot backtrack, so reading takes linear time.
"""

from ._reading import Reading as Reading, read_follow_up as read_follow_up, read_reply as read_reply
from ._turn import without_thinking as without_thinking
