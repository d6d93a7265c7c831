"""A review as one page that works offline."""

from ._page import write_review as write_review
