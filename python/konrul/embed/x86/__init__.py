"""x86-64 basic blocks as functions of their floating-point registers."""

from konrul.embed.extra import require

require("iced_x86")
