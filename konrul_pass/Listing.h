// Writes IR out as JSON, for the loop summary. `konrul.frontend.listing` reads it.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

namespace konrul {

/// The name, position and whether it has a loop, for each function that the module defines.
llvm::json::Value definitions(const llvm::Module &M);

/// The signature, blocks and loops of a function in the plain form. Addresses are byte offsets.
llvm::json::Value listing(llvm::Function &F);

/// The function's module, with only what the function needs in order to run.
std::string runnable(llvm::Function &F);

} // namespace konrul
