"""What our web pages share: the frame, the styles, the scripts and the way that data is embedded."""

from ._pack import Pack as Pack, pack_records as pack_records
from ._render import is_our_page as is_our_page, render_page as render_page
