"""Policy documents as text. Each format's library is imported on use, to keep start-up short."""

from ._files import HTML_SUFFIXES, checked_document, read_document

__all__ = ["HTML_SUFFIXES", "checked_document", "read_document"]
