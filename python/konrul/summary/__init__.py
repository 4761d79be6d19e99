"""The loop summary: what a function does to memory, in closed form and for all sizes.

The function is executed symbolically. Each loop's body runs once, for an arbitrary iteration, and
its effect is then summed over all iterations. Whatever that needs and cannot prove becomes a
precondition or a refusal. Proofs rest on this package: see `docs/guarantees.md`.
"""
