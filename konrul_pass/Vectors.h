// SSE and AVX operations that LLVM keeps as intrinsics of the target.
#pragma once

#include "llvm/IR/Function.h"

namespace konrul {

/// Gives integer vectors the lanes that they are computed in, rather than those of `__m128i`.
void restoreLanes(llvm::Function &F);

/// Rewrites the intrinsics that have an exact equivalent in plain vector instructions.
void expandVectorIntrinsics(llvm::Function &F);

/// Replaces the library's complex division and `cabs`, which pass pairs, by real arithmetic.
void expandComplexCalls(llvm::Function &F);

} // namespace konrul
