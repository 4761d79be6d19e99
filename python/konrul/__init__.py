"""Lift C loops to verified einsum and fast drop-in code."""
