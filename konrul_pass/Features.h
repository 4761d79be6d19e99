// The measure: what the similarity metrics compare, for a source function and a candidate alike.
#pragma once

#include "llvm/IR/Function.h"
#include "llvm/Support/JSON.h"

namespace konrul {

/// Shrinks `F` to -Oz IR, and gives its loops and, for each statement, its variables, index tuples
/// and operator applications.
llvm::json::Value measure(llvm::Function &F);

} // namespace konrul
