// Tells the loop nests that are worth lifting from those that plainly are no tensor operation.
// It proves nothing, and where it cannot tell, the nest is a candidate.
#pragma once

#include "llvm/IR/Module.h"

#include <optional>
#include <string>
#include <vector>

namespace konrul {

struct Obstacle {
  std::string Reason;
  llvm::DebugLoc Position;
  std::string Callee = {}; // if it lies in a function that is called there
};

struct Nest {
  std::string Symbol; // of the source's function, also where OpenMP has moved the nest out of it
  llvm::DebugLoc Position;
  std::optional<unsigned> Depth;     // unknown if OpenMP may have merged or added loops
  std::optional<Obstacle> Objection; // none for a candidate
};

/// The outermost loops that the user wrote, by line, in a module as clang's front end made it.
/// This changes the module.
std::vector<Nest> nestsOf(llvm::Module &M);

/// The function's name as the source spells it.
std::string sourceName(llvm::StringRef Symbol);

} // namespace konrul
