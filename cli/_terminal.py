from .terminal import (
    WIDTH as WIDTH,
    plain as plain,
    showing_progress as showing_progress,
    warn as warn,
    wrap as wrap,
)
