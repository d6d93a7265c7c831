from ._reader import Reading, read_reply

__all__ = ["Reading", "read_reply"]
