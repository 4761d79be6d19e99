#include "Candidates.h"

#include "Canonicalize.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace konrul {
namespace {

using Verdict = std::optional<Obstacle>;
using Slice = SetVector<const Instruction *>;

constexpr char Written[] = "konrul.written";

Function *calleeOf(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  return Call ? dyn_cast<Function>(Call->getCalledOperand()->stripPointerCastsAndAliases())
              : nullptr;
}

bool isOpenMP(const Function &F) { return F.getName().starts_with("__kmpc_"); }

bool isOutlined(const Function &F) { return F.getName().contains(".omp"); }

bool usesOpenMP(const Function &F) {
  return isOutlined(F) || any_of(instructions(F), [](const Instruction &I) {
           return calleeOf(I) && isOpenMP(*calleeOf(I));
         });
}

const Function &ownerOf(const Function &F) {
  if (isOutlined(F))
    for (const User *Use : F.users())
      if (auto *I = dyn_cast<Instruction>(Use); I && I->getFunction() != &F)
        return ownerOf(*I->getFunction());
  return F;
}

bool isStandardLibrary(const Function &F) {
  std::string Name = sourceName(F.getName());
  return F.hasAvailableExternallyLinkage() || StringRef(Name).starts_with("std::") ||
         StringRef(Name).starts_with("__gnu_cxx::");
}

// Whether a function with no body here is one that the lifter may know. The C library declares
// that its functions do not throw, which tells libm from the user's own.
bool isKnown(const Function &F) {
  auto IsNumber = [](const Argument &Arg) { return !Arg.getType()->isPointerTy(); };
  auto IsReal = [](const Argument &Arg) { return Arg.getType()->isFPOrFPVectorTy(); };
  bool IsMath = F.doesNotThrow() && all_of(F.args(), IsNumber) && any_of(F.args(), IsReal);
  StringRef Name = F.getName();
  if (Name.consume_back("_chk")) // from _FORTIFY_SOURCE
    Name.consume_front("__");
  static constexpr StringRef Others[] = {
      "memcpy",        "memmove", "memset",   "bzero",    "malloc",   "calloc",
      "aligned_alloc", "free",    "_Znwm",    "_Znam",    "_ZdlPv",   "_ZdaPv",
      "_ZdlPvm",       "_ZdaPvm", "__mulsc3", "__muldc3", "__divsc3", "__divdc3"};
  return F.isIntrinsic() || isOpenMP(F) || IsMath || is_contained(Others, Name) ||
         (F.doesNotAccessMemory() && !F.getReturnType()->isPointerTy());
}

// The blocks from which the function can return. The others end in an error.
df_iterator_default_set<const BasicBlock *> returningBlocks(const Function &F) {
  df_iterator_default_set<const BasicBlock *> Found;
  for (const BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator()))
      for (const BasicBlock *Before : inverse_depth_first_ext(&Block, Found))
        (void)Before;
  return Found;
}

// What the loop computes on the way to a value.
Slice sliceOf(const Value *V, const Loop &L) {
  Slice Found;
  auto Add = [&](const Value *Each) {
    if (auto *I = dyn_cast<Instruction>(Each); I && L.contains(I))
      Found.insert(I);
  };
  Add(V);
  for (size_t At = 0; At < Found.size(); ++At)
    for_each(Found[At]->operands(), Add);
  return Found;
}

bool isCarried(const Instruction *I, const Loop &L) {
  return isa<PHINode>(I) && I->getParent() == L.getHeader();
}

bool moves(const Value *Address, const Loop &L) {
  return any_of(sliceOf(Address, L), [&](const Instruction *Step) { return isCarried(Step, L); });
}

bool isData(const Instruction *I, const Loop &L) {
  if (auto *Load = dyn_cast<LoadInst>(I))
    return moves(Load->getPointerOperand(), L);
  return isCarried(I, L) && I->getType()->isFloatingPointTy();
}

SmallVector<StoreInst *> storesIn(const Loop &L) {
  SmallVector<StoreInst *> Stores;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (auto *Store = dyn_cast<StoreInst>(&I))
        Stores.push_back(Store);
  return Stores;
}

bool scales(const Value *Step, const Value *V) {
  auto *Operation = dyn_cast<BinaryOperator>(Step);
  return Operation && is_contained(Operation->operands(), V) &&
         (Operation->isShift() || Operation->isIntDivRem() ||
          Operation->getOpcode() == Instruction::Mul);
}

bool hasNoFixedStep(const Instruction *I, const Loop &L) {
  return isCarried(I, L) && any_of(I->operands(), [&](Value *Next) { return scales(Next, I); });
}

// Whether `Next` multiplies the real `Last` and adds to that, as a filter or Horner's rule does.
bool feedsBack(const Value *Last, const Value *Next, const Loop &L) {
  auto Previous = m_CombineOr(m_Specific(Last), m_FPExt(m_Specific(Last)));
  auto Product = m_c_FMul(Previous, m_Value());
  return any_of(sliceOf(Next, L), [&](const Instruction *I) {
    if (match(I, m_Intrinsic<Intrinsic::fmuladd>()))
      return match(I->getOperand(0), Previous) || match(I->getOperand(1), Previous) ||
             match(I->getOperand(2), Product);
    return is_contained({Instruction::FAdd, Instruction::FSub}, I->getOpcode()) &&
           (match(I->getOperand(0), Product) || match(I->getOperand(1), Product));
  });
}

unsigned depthOf(const Loop &L) {
  unsigned Inner = 0;
  for (const Loop *Each : L)
    Inner = std::max(Inner, depthOf(*Each));
  return Inner + 1;
}

// Looks for obstacles in one function, whose callees have been examined.
class Examiner {
public:
  Examiner(Function &F, Analyses &Managers, const DenseMap<const Function *, Verdict> &Callees)
      : F(F), Callees(Callees), Loops(Managers.Functions.getResult<LoopAnalysis>(F)),
        Evolution(Managers.Functions.getResult<ScalarEvolutionAnalysis>(F)),
        Returning(returningBlocks(F)), OpenMP(usesOpenMP(F)) {}

  Verdict whole() {
    auto Blocks = make_filter_range(make_pointer_range(F),
                                    [&](BasicBlock *Block) { return Returning.contains(Block); });
    return firstIn(Blocks, Loops.getLoopsInPreorder());
  }

  std::vector<Nest> nests() {
    std::vector<Nest> Found;
    for (Loop *Outer : reverse(Loops)) {
      auto All = Outer->getLoopsInPreorder();
      auto First = find_if(All, [](const Loop *L) { return findOptionMDForLoop(L, Written); });
      if (First != All.end())
        Found.push_back({ownerOf(F).getName().str(), (*First)->getStartLoc(),
                         OpenMP ? std::nullopt : std::optional(depthOf(*Outer)),
                         firstIn(Outer->blocks(), All)});
    }
    return Found;
  }

private:
  template <typename Range> Verdict firstIn(Range Blocks, ArrayRef<Loop *> Within) {
    for (const BasicBlock *Block : Blocks)
      for (const Instruction &I : *Block)
        if (Verdict Found = against(I))
          return Found;
    for (const Loop *L : Within)
      if (Verdict Found = findOptionMDForLoop(L, Written) ? against(*L) : std::nullopt)
        return Found;
    return std::nullopt;
  }

  Verdict against(const Instruction &I) {
    if (I.hasMetadata(LLVMContext::MD_nosanitize)) // a sanitizer's own check
      return std::nullopt;
    if (I.isVolatile() || (I.isAtomic() && !OpenMP))
      return Obstacle{"an access is volatile or atomic", I.getDebugLoc()};
    if (I.getType()->isFloatingPointTy() && I.getType()->getPrimitiveSizeInBits() > 64)
      return Obstacle{"it computes in long double", I.getDebugLoc()};
    auto *Call = dyn_cast<CallBase>(&I);
    return Call ? againstCall(*Call) : std::nullopt;
  }

  Verdict againstCall(const CallBase &Call) {
    DebugLoc Position = Call.getDebugLoc();
    const Function *Callee = calleeOf(Call);
    if (!Callee)
      return Obstacle{Call.isInlineAsm() ? "it has inline assembly" : "it calls through a pointer",
                      Position};
    auto Examined = Callees.find(Callee);
    bool IsHarmless =
        Examined == Callees.end() ? Callee->isDeclaration() && isKnown(*Callee) : !Examined->second;
    if (IsHarmless || reportsError(*Callee))
      return std::nullopt;
    std::string Name = sourceName(Callee->getName());
    if (Examined != Callees.end())
      return Obstacle{Examined->second->Reason, Position, Name};
    StringRef Why = Callee->isDeclaration() ? "whose effects are unknown" : "which is recursive";
    return Obstacle{"it calls " + Name + ", " + Why.str(), Position};
  }

  Verdict against(const Loop &L) {
    if (const char *Reason = againstEnd(L))
      return Obstacle{Reason, L.getStartLoc()};
    for (StoreInst *Store : storesIn(L))
      if (Store->getValueOperand()->getType()->isPointerTy() &&
          moves(Store->getPointerOperand(), L))
        return Obstacle{"it stores pointers", Store->getDebugLoc()};
    if (const Instruction *Step = L.isInnermost() ? recurrenceIn(L) : nullptr)
      return Obstacle{"a value depends on the previous iteration's, and is no sum or product",
                      Step->getDebugLoc()};
    return std::nullopt;
  }

  const char *againstEnd(const Loop &L) {
    SmallVector<Loop::Edge> Exits;
    L.getExitEdges(Exits);
    erase_if(Exits, [&](Loop::Edge Exit) {
      return Returning.contains(Exit.first) && !Returning.contains(Exit.second);
    });
    Slice Tests;
    for (auto [From, To] : Exits)
      Tests.set_union(sliceOf(From->getTerminator()->getOperand(0), L));
    auto IsData = [&](const Instruction *I) { return isData(I, L); };
    auto IsBound = [&](const Instruction *I) {
      return isa<ICmpInst>(I) && none_of(sliceOf(I, L), IsData);
    };
    if (any_of(Tests, IsData)) // with a bound as well, it is a search
      return any_of(Tests, IsBound) ? nullptr : "when a loop ends depends only on the data";
    if (any_of(Tests, [&](const Instruction *I) { return hasNoFixedStep(I, L); }))
      return "when a loop ends depends on a variable that has no fixed step";
    return Exits.empty() ? "no counter brings a loop to an end" : nullptr;
  }

  // The value may be carried in a variable, or in the element that was stored last.
  const Instruction *recurrenceIn(const Loop &L) {
    for (PHINode &Last : L.getHeader()->phis())
      for (Value *Next : Last.incoming_values())
        if (feedsBack(&Last, Next, L))
          return cast<Instruction>(Next);
    for (StoreInst *Store : storesIn(L))
      for (const Instruction *Last : sliceOf(Store->getValueOperand(), L))
        if (isStepBehind(*Last, *Store, L) && feedsBack(Last, Store->getValueOperand(), L))
          return Last;
    return nullptr;
  }

  bool isStepBehind(const Instruction &Read, StoreInst &Store, const Loop &L) {
    if (!isa<LoadInst>(Read))
      return false;
    auto *Source = dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Read.getOperand(0)));
    return Source && Source->getLoop() == &L &&
           Source->getPostIncExpr(Evolution) == Evolution.getSCEV(Store.getPointerOperand());
  }

  Function &F;
  const DenseMap<const Function *, Verdict> &Callees;
  LoopInfo &Loops;
  ScalarEvolution &Evolution;
  df_iterator_default_set<const BasicBlock *> Returning;
  bool OpenMP;
};

// The front end keeps the user's variables in memory, so a loop that starts with a phi is its own.
void markWrittenLoops(Function &F, Analyses &Managers) {
  for (Loop *L : Managers.Functions.getResult<LoopAnalysis>(F).getLoopsInPreorder())
    if (L->getLoopID() || !isa<PHINode>(L->getHeader()->front()))
      addStringMetadataToLoop(L, Written);
}

// A function comes after all those that it calls, unless they call it back. LLVM's call graph would
// miss the calls through aliases, which C++ constructors have.
std::vector<Function *> calleesFirst(Module &M) {
  std::vector<Function *> Order;
  SmallPtrSet<Function *, 32> Seen;
  SmallVector<std::pair<Function *, inst_iterator>> Open;
  auto Enter = [&](Function *F) {
    if (F && !F->isDeclaration() && Seen.insert(F).second)
      Open.emplace_back(F, inst_begin(F));
  };
  for (Function &Root : M)
    for (Enter(&Root); !Open.empty();)
      if (auto &[F, Next] = Open.back(); Next != inst_end(F))
        Enter(calleeOf(*Next++));
      else
        Order.push_back(Open.pop_back_val().first);
  return Order;
}

} // namespace

std::vector<Nest> nestsOf(Module &M) {
  Analyses Managers;
  FunctionPassManager Tidy;
  cantFail(Managers.Builder.parsePassPipeline(
      Tidy, "lower-invoke,sroa,lower-expect,simplifycfg,jump-threading,loop-simplify"));
  DenseMap<const Function *, Verdict> Examined;
  std::vector<Nest> Nests;
  for (Function *F : calleesFirst(M)) {
    markWrittenLoops(*F, Managers);
    Tidy.run(*F, Managers.Functions);
    Examiner Body(*F, Managers, Examined);
    if (F->hasName() && !isStandardLibrary(*F))
      append_range(Nests, Body.nests());
    Examined.try_emplace(F, Body.whole());
    Managers.Functions.clear();
  }
  auto Place = [](const Nest &Each) {
    const DILocation *At = Each.Position;
    return At ? std::tuple(At->getFilename(), At->getLine(), At->getColumn())
              : std::tuple(StringRef(), 0u, 0u);
  };
  stable_sort(Nests, [&](const Nest &A, const Nest &B) { return Place(A) < Place(B); });
  return Nests;
}

std::string sourceName(StringRef Symbol) {
  std::string Name = Symbol.str();
  ItaniumPartialDemangler Demangler;
  if (Demangler.partialDemangle(Name.c_str()) || !Demangler.isFunction())
    return Name;
  std::unique_ptr<char, decltype(&free)> Spelled(Demangler.getFunctionName(nullptr, nullptr), free);
  return Spelled.get();
}

} // namespace konrul
