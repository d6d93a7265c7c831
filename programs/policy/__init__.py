"""The program that translates a document once into a policy, and decides each case from its facts."""

from ._answering import AnswerForm as AnswerForm, settle as settle
from ._brief import brief_for as brief_for
from ._definitions import with_definitions as with_definitions
from ._form import blanks_of as blanks_of, form_schema as form_schema, form_text as form_text
from ._pinned import pinned_for as pinned_for, read_pinned as read_pinned
from ._program import (
    PolicyProgram as PolicyProgram,
    expect_problems as expect_problems,
    pin_policy as pin_policy,
)
from ._repairer import PolicyRepairer as PolicyRepairer
from ._stand_in import WritingAdapter as WritingAdapter
from ._writer import PolicyWriter as PolicyWriter
from ._writing import (
    MOST_POLICY_TOKENS as MOST_POLICY_TOKENS,
    MOST_REPAIRS as MOST_REPAIRS,
    Draft as Draft,
    parsed_policy as parsed_policy,
    write_policy as write_policy,
)
