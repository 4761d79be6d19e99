"""Deciding whether a program is a function. It trusts nothing that the search concluded."""
