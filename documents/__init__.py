"""Policy documents as text. Each format's library is imported on use, to keep start-up short."""

from .reading import read_document, save_document_text

__all__ = ["read_document", "save_document_text"]
