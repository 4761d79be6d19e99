"""Lowering a candidate to IR, and comparing it with the source there."""
