// Following calls into other files: each function is cut out as a piece, and the pieces are linked.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <memory>
#include <vector>

namespace konrul {

/// For each symbol that the module defines: its linkage, what it calls, and its last line.
llvm::json::Value symbols(const llvm::Module &M);

/// A module with this function, and private copies of the functions that it refers to.
std::unique_ptr<llvm::Module> cutOut(const llvm::Function &F);

/// Whether a piece has a `static` variable, which a copy would not share with the original.
bool hasPrivateState(const llvm::Module &Piece);

/// Text that is equal for two pieces only if they do the same, wherever they were written.
std::string fingerprint(const llvm::Module &Piece);

/// Adds the callees' pieces to the caller's, unless they disagree with it or with each other.
llvm::Error link(llvm::Function &Caller, std::vector<std::unique_ptr<llvm::Module>> Callees);

} // namespace konrul
