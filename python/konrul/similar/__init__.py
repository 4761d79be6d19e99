"""Finding the functions that compute the same thing, and those that nearly do.

Behaviour proposes and the verifier decides: an embedding says which functions to compare and how
their arguments pair off, and only a proof puts two of them in one group.
"""

from konrul.similar.finder import find_similar
from konrul.similar.results import Function, Member, NearMiss, Similarities, Skipped

__all__ = ["Function", "Member", "NearMiss", "Similarities", "Skipped", "find_similar"]
