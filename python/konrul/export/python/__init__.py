"""The targets that are Python: NumPy, PyTorch and JAX."""
