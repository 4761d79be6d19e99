"""Running emitted Python beside the compiled C: inputs, their layout, and the calls."""
