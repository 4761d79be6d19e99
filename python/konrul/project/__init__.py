"""Whole projects: their files and flags, scanning them, and what is made of a scan."""
