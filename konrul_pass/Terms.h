// Reads a function as statements over expression trees. Values are unshared, conversions are
// dropped and accumulators become sums, so that the way a loop was written leaves no trace.
#pragma once

#include "Subscripts.h"

namespace konrul {

struct Term {
  enum class Kind { Tensor, Constant, Operator };

  Kind Is;
  std::string Label;               // the tensor's name, the number, or the operator
  std::vector<Axis> Axes = {};     // of a tensor
  std::vector<Term> Operands = {}; // of an operator

  unsigned size() const;
};

struct Statement {
  Term Target; // a tensor, named `return` for the result
  Term Value;
  const llvm::Instruction *Source;
};

/// One statement for each array that is written, and one for the result.
std::vector<Statement> statementsOf(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses);

} // namespace konrul
