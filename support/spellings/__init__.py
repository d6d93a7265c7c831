"""Numbers, dates and true or false, read as people write them. Only the standard library is used.

Tables, replies and the facts of a case all go through these readers, so they agree on what a spelling
means. A spelling that could mean two things is read as None, never guessed.
"""

from ..units import units_differ as units_differ
from ._cells import bare_value as bare_value, read_boolean as read_boolean
from ._dates import find_dates as find_dates, read_date as read_date
from ._numbers import (
    WrittenNumber as WrittenNumber,
    find_numbers as find_numbers,
    read_number as read_number,
    read_quantity as read_quantity,
    split_amount as split_amount,
    write_number as write_number,
)
