"""Porting a project: a Python package, its tests against the C, and a list of what is left."""
