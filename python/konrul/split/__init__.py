"""Splitting a function into statements. All of it is heuristic: the verifier checks the result."""
