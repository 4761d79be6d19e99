"""Changing a candidate: the edit rules, and which one a measured difference calls for."""
