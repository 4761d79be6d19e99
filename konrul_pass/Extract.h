// Copies part of a module, at a cost that does not depend on the size of the rest.
#pragma once

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Module.h"

namespace konrul {

/// Fills `Into` with `Root`, the functions in `Bodies` and the variables that they use, and gives
/// the copy of `Root`. Other functions are only declared. Debug information is shared.
llvm::Function *extract(const llvm::Function &Root,
                        const llvm::SmallPtrSetImpl<const llvm::Function *> &Bodies,
                        llvm::Module &Into);

} // namespace konrul
