"""Tables and charts, and the files that a paper needs of them."""

from ._chart import (
    Chart as Chart,
    Mark as Mark,
    Series as Series,
    colours_for as colours_for,
)
from ._files import FigureFiles as FigureFiles
from ._subject import Subject as Subject
from ._table import Name as Name, Number as Number, Table as Table, Value as Value
