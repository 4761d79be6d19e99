"""Whole projects: their files and flags, scanning them, and remembering the results."""
