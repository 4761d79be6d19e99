"""From a C file to listings of its functions."""
