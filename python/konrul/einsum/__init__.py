"""The target language. It knows nothing of LLVM, the search or any output format."""
