#include "Subscripts.h"

#include "DebugInfo.h"

#include "polly/ScopDetection.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/RegionInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace konrul {
namespace {

// How large a stride is likely to be: the number of sizes that it multiplies, then its constant.
using Magnitude = std::pair<int, uint64_t>;

Magnitude times(Magnitude A, Magnitude B) { return {A.first + B.first, A.second * B.second}; }

Magnitude magnitude(const SCEV *S) {
  if (auto *Number = dyn_cast<SCEVConstant>(S))
    return {0, Number->getAPInt().abs().getLimitedValue()};
  if (isa<SCEVUnknown>(S))
    return {1, 1};
  Magnitude Result{0, isa<SCEVMulExpr>(S)};
  for (const SCEV *Operand : S->operands())
    Result = isa<SCEVMulExpr>(S) ? times(Result, magnitude(Operand))
                                 : std::max(Result, magnitude(Operand));
  return Result;
}

struct Step {
  const Loop *L;
  Magnitude Size;
  const SCEV *Stride;
};

// Finds how far each loop moves an address, looking through casts and walking pointers.
struct StepFinder {
  ScalarEvolution &Evolution;
  LoopInfo &Loops;
  SmallVector<Step> Steps = {};
  const Value *Base = nullptr;
  SmallPtrSet<const Value *, 8> Seen = {};

  void visit(const SCEV *S, const SCEV *Scale) {
    if (auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S)) {
      const SCEV *Stride = scaled(Recurrence->getStepRecurrence(Evolution), Scale);
      note({Recurrence->getLoop(), magnitude(Stride), Stride});
      visit(Recurrence->getStart(), Scale);
    } else if (auto *Product = dyn_cast<SCEVMulExpr>(S)) {
      for (const SCEV *Factor : Product->operands()) {
        const SCEV *Rest = Scale;
        for (const SCEV *Other : Product->operands())
          Rest = Other == Factor ? Rest : scaled(Other, Rest);
        visit(Factor, Rest);
      }
    } else if (auto *Unknown = dyn_cast<SCEVUnknown>(S)) {
      visit(Unknown->getValue(), Scale);
    } else {
      for (const SCEV *Operand : S->operands())
        visit(Operand, Scale);
    }
  }

  void visit(Value *V, const SCEV *Scale) {
    auto *Phi = dyn_cast<PHINode>(V);
    if (!Phi) {
      Base = V->getType()->isPointerTy() ? V : Base;
      return;
    }
    if (!Seen.insert(Phi).second)
      return;
    const Loop *L = Loops.getLoopFor(Phi->getParent());
    Value *Start = Phi->getIncomingValue(0);
    if (L && L->getHeader() == Phi->getParent() && L->getLoopPreheader()) {
      // An inner loop advances it, so it is outside every axis that has a stride.
      note({L, {100 - L->getLoopDepth(), 1}, nullptr});
      Start = Phi->getIncomingValueForBlock(L->getLoopPreheader());
    }
    visit(Evolution.getSCEV(Start), Scale);
  }

  const SCEV *scaled(const SCEV *S, const SCEV *Scale) {
    return Evolution.getMulExpr(Evolution.getTruncateOrSignExtend(S, Scale->getType()), Scale);
  }

  void note(Step Found) {
    if (none_of(Steps, [&](const Step &Known) { return Known.L == Found.L; }))
      Steps.push_back(Found);
  }
};

} // namespace

Subscripts::Subscripts(Function &F, FunctionAnalysisManager &Analyses)
    : F(F), Analyses(Analyses), Evolution(Analyses.getResult<ScalarEvolutionAnalysis>(F)),
      Loops(Analyses.getResult<LoopAnalysis>(F)) {}

Access Subscripts::of(const Instruction &I) {
  const Value *Address = getLoadStorePointerOperand(&I);
  Access Found = fromStrides(Address ? Address : I.getOperand(0));
  auto Symbolic = [](const Axis &A) { return A.Stride && !isa<SCEVConstant>(A.Stride); };
  if (count_if(Found.Axes, Symbolic) < 2)
    return Found;
  if (!Delinearised)
    askPolly();
  auto Modelled = Delinearised->lookup(&I);
  if (std::is_permutation(Modelled.begin(), Modelled.end(), Found.Axes.begin(), Found.Axes.end()))
    stable_sort(Found.Axes,
                [&](auto &A, auto &B) { return find(Modelled, A) < find(Modelled, B); });
  return Found;
}

Access Subscripts::fromStrides(const Value *Address) {
  StepFinder Finder{Evolution, Loops};
  Finder.visit(Evolution.getSCEV(const_cast<Value *>(Address)),
               Evolution.getOne(Type::getInt64Ty(F.getContext())));
  Access Found{Finder.Base ? pathOf(Finder.Base) : "", {}};
  if (auto *Row = dyn_cast_or_null<LoadInst>(Finder.Base))
    if (Access Table = fromStrides(Row->getPointerOperand()); !Table.Axes.empty())
      Found = Table;

  stable_sort(Finder.Steps, [](const Step &A, const Step &B) { return A.Size > B.Size; });
  for (const Step &Each : Finder.Steps) {
    if (Found.Axes.empty() || !Each.Stride || Each.Stride != Found.Axes.back().Stride)
      Found.Axes.push_back({{}, Each.Stride});
    Found.Axes.back().Loops.push_back(Each.L);
  }
  // A lone stride of `n + 1` runs along a diagonal.
  if (Found.Axes.size() == 1 && Found.Axes[0].Stride &&
      SCEVExprContains(Found.Axes[0].Stride, [](const SCEV *S) {
        return isa<SCEVAddExpr>(S) && isa<SCEVConstant>(S->operands()[0]);
      }))
    Found.Axes.push_back(Axis(Found.Axes[0]));
  return Found;
}

void Subscripts::askPolly() {
  Delinearised.emplace();
  SaveAndRestore Unprofitable(polly::PollyProcessUnprofitable, true);
  SaveAndRestore Hoisting(polly::PollyInvariantLoadHoisting, true);
  auto &Dominators = Analyses.getResult<DominatorTreeAnalysis>(F);
  auto &Aliases = Analyses.getResult<AAManager>(F);
  OptimizationRemarkEmitter Remarks(&F);
  polly::ScopDetection Detection(Dominators, Evolution, Loops,
                                 Analyses.getResult<RegionInfoAnalysis>(F), Aliases, Remarks);
  Detection.detect(F);
  // Detection has delinearised every access of a valid region; the polyhedra are not needed.
  for (const Region *R : Detection) {
    const auto *Context = Detection.getDetectionContext(R);
    if (!Context)
      continue;
    for (auto &[I, Modelled] : Context->InsnToMemAcc)
      for (const SCEV *Subscript : Modelled.DelinearizedSubscripts) {
        Axis Each;
        SCEVExprContains(Subscript, [&](const SCEV *S) {
          if (auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S))
            Each.Loops.push_back(Recurrence->getLoop());
          return false;
        });
        if (!Each.Loops.empty())
          (*Delinearised)[I].push_back(Each);
      }
  }
}

} // namespace konrul
