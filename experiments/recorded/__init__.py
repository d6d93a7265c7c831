"""Replies that were made elsewhere."""

from ._score import score_replies as score_replies
