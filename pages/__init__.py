"""What our web pages share: the frame, the styles, the scripts and the way that data is embedded."""

from .rendering import Pack, is_our_page, pack_records, render_page

__all__ = ["Pack", "is_our_page", "pack_records", "render_page"]
