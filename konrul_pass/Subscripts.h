// Recovers the array, and the loops that move along each of its axes, from an address.
#pragma once

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/PassManager.h"

#include <optional>
#include <string>
#include <vector>

namespace konrul {

struct Axis {
  llvm::SmallVector<const llvm::Loop *, 2> Loops;
  const llvm::SCEV *Stride = nullptr; // in bytes; null where it is not regular

  bool operator==(const Axis &Other) const { return Loops == Other.Loops; }
};

struct Access {
  std::string Name;
  std::vector<Axis> Axes; // outermost first

  bool operator==(const Access &Other) const { return Name == Other.Name && Axes == Other.Axes; }
};

/// ScalarEvolution's strides describe any access. Where they are symbolic, and so cannot be
/// compared, Polly's delinearisation orders the axes.
class Subscripts {
public:
  Subscripts(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses);

  /// For a load, a store or a call to memset.
  Access of(const llvm::Instruction &I);

private:
  Access fromStrides(const llvm::Value *Address);
  void askPolly();

  llvm::Function &F;
  llvm::FunctionAnalysisManager &Analyses;
  llvm::ScalarEvolution &Evolution;
  llvm::LoopInfo &Loops;
  std::optional<llvm::DenseMap<const llvm::Instruction *, std::vector<Axis>>> Delinearised;
};

} // namespace konrul
