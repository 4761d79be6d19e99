// The two forms of a function: the plain one that proofs read, and the -Oz one that is measured.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

#include <memory>

namespace konrul {

/// The analysis managers, wired together.
struct Analyses {
  Analyses();

  llvm::PassBuilder Builder;
  llvm::LoopAnalysisManager Loops;
  llvm::FunctionAnalysisManager Functions;
  llvm::CGSCCAnalysisManager Components;
  llvm::ModuleAnalysisManager Modules;
};

/// A copy of one function in a module of its own, in the plain form: calls are inlined, variables
/// and vector lanes are registers, and there is one argument for each parameter of the source,
/// with aggregates behind a pointer. Its arithmetic and its loops stay as they were written.
class Isolated {
public:
  explicit Isolated(const llvm::Function &Original);

  llvm::Function &function() const { return *F; }

private:
  std::unique_ptr<llvm::Module> M;
  llvm::Function *F;
};

/// Optimises for size, as if no two arguments overlapped. Only measuring may assume that.
void shrink(llvm::Function &F, Analyses &Managers);

/// Whether the last argument is no parameter, but the place for a struct or a complex result.
bool returnsRecord(const llvm::Function &F);

/// Whether a call to this function reports an error, and so ends a path that needs no lift.
bool reportsError(const llvm::Function &F);

} // namespace konrul
