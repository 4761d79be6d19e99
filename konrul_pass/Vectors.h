// SSE and AVX operations that LLVM keeps as intrinsics of the target.
#pragma once

#include "llvm/IR/Function.h"

namespace konrul {

/// Rewrites those that have an exact equivalent in plain vector instructions.
void expandVectorIntrinsics(llvm::Function &F);

} // namespace konrul
