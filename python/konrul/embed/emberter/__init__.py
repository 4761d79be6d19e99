"""EmBERTer: a transformer that embeds a block from its text, without running it."""

from konrul.embed.extra import require

require("torch")
