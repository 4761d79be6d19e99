#include "Terms.h"

#include "DebugInfo.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/Format.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace konrul {
namespace {

// Unsharing can be exponential. Past this many nodes, the rest of a statement is opaque.
constexpr unsigned MaxNodes = 2000;

Term leaf(std::string Label) { return {Term::Kind::Operator, std::move(Label)}; }

Term apply(std::string Label, std::vector<Term> Operands) {
  return {Term::Kind::Operator, std::move(Label), {}, std::move(Operands)};
}

Term number(double Value) {
  std::string Text;
  raw_string_ostream(Text) << format("%.17g", Value);
  return {Term::Kind::Constant, Text};
}

bool isZero(const Term &T) { return T.Is == Term::Kind::Constant && T.Label == "0"; }

Term sumOf(Term Body) { return Body.Label == "sum" ? Body : apply("sum", {std::move(Body)}); }

Term combine(const std::string &Op, Term Left, Term Right) {
  if (Op == "+" && isZero(Left))
    return Right;
  return Op == "-" && isZero(Left) ? apply("neg", {Right}) : apply(Op, {Left, Right});
}

// Rewrites `accumulator + step`, repeated, as `Start + sum(step)`.
std::optional<Term> accumulated(const Term &Next, function_ref<bool(const Term &)> IsAccumulator,
                                const Term &Start) {
  if (IsAccumulator(Next))
    return Start;
  if (Next.Is != Term::Kind::Operator || (Next.Label != "+" && Next.Label != "-"))
    return std::nullopt;
  for (unsigned Side = 0; Side < (Next.Label == "+" ? 2 : 1); ++Side)
    if (auto Before = accumulated(Next.Operands[Side], IsAccumulator, Start))
      return combine(Next.Label, *Before, sumOf(Next.Operands[1 - Side]));
  return std::nullopt;
}

const char *symbolOf(unsigned Opcode) {
  switch (Opcode) {
  case Instruction::Add:
  case Instruction::FAdd:
    return "+";
  case Instruction::Sub:
  case Instruction::FSub:
    return "-";
  case Instruction::Mul:
  case Instruction::FMul:
    return "*";
  case Instruction::SDiv:
  case Instruction::UDiv:
  case Instruction::FDiv:
    return "/";
  case Instruction::SRem:
  case Instruction::URem:
    return "%";
  case Instruction::AShr:
  case Instruction::LShr:
    return ">>";
  case Instruction::FNeg:
    return "neg";
  default:
    return Instruction::getOpcodeName(Opcode);
  }
}

class Reader {
public:
  Reader(Function &F, FunctionAnalysisManager &Analyses)
      : Addresses(F, Analyses), Loops(Analyses.getResult<LoopAnalysis>(F)) {}

  void read(const Instruction &I) {
    Nodes = 0;
    auto *Call = dyn_cast<CallInst>(&I);
    if (auto *Store = dyn_cast<StoreInst>(&I))
      assign(I, term(Store->getValueOperand()));
    else if (isa<MemSetInst>(I) || (Call && Call->getCalledOperand()->getName() == "memset"))
      assign(I, term(I.getOperand(1)));
    else if (auto *Return = dyn_cast<ReturnInst>(&I); Return && Return->getReturnValue())
      Statements.push_back({{Term::Kind::Tensor, "return"}, term(Return->getReturnValue()), &I});
  }

  std::vector<Statement> Statements;

private:
  Term tensor(const Instruction &I) {
    Access Found = Addresses.of(I);
    return {Term::Kind::Tensor, Found.Name, Found.Axes};
  }

  // A later store to an array takes the place of the earlier one, and of its own reads of it.
  void assign(const Instruction &I, Term Value) {
    Term Target = tensor(I);
    auto IsTarget = [&](const Term &T) { return T.Label == Target.Label && T.Axes == Target.Axes; };
    auto Earlier = find_if(Statements, [&](auto &S) { return S.Target.Label == Target.Label; });
    Term Before = Target;
    if (Earlier != Statements.end()) {
      Before = realigned(Earlier->Value, Earlier->Target, Target);
      Statements.erase(Earlier);
    }
    bool Repeats = false;
    for (const Loop *L = Loops.getLoopFor(I.getParent()); L; L = L->getParentLoop())
      Repeats |= none_of(Target.Axes, [&](const Axis &A) { return is_contained(A.Loops, L); });
    std::function<void(Term &)> Replace = [&](Term &T) {
      if (IsTarget(T))
        T = Before;
      else
        for_each(T.Operands, Replace);
    };
    if (auto Total = Repeats ? accumulated(Value, IsTarget, Before) : std::nullopt)
      Value = *Total;
    else if (Before.size() < MaxNodes)
      Replace(Value);
    Statements.push_back({Target, Value, &I});
  }

  static Term realigned(Term Value, const Term &From, const Term &To) {
    for (Axis &Each : Value.Axes)
      if (auto Found = find(From.Axes, Each);
          size_t(Found - From.Axes.begin()) < std::min(From.Axes.size(), To.Axes.size()))
        Each.Loops = To.Axes[Found - From.Axes.begin()].Loops;
    for (Term &Operand : Value.Operands)
      Operand = realigned(Operand, From, To);
    return Value;
  }

  Term term(const Value *V) {
    if (auto *Integer = dyn_cast<ConstantInt>(V))
      return number(Integer->getValue().signedRoundToDouble());
    if (auto *Real = dyn_cast<ConstantFP>(V); Real && V->getType()->getScalarSizeInBits() <= 64)
      return number(Real->getValueAPF().convertToDouble());
    if (isa<Argument>(V))
      return {Term::Kind::Tensor, pathOf(V)};
    auto *I = dyn_cast<Instruction>(V);
    if (!I || ++Nodes > MaxNodes)
      return leaf("?");
    // After a rotated loop, an accumulator goes by the name of its last update.
    for (const User *U : I->users())
      if (auto *Phi = dyn_cast<PHINode>(U); Phi && updateOf(Phi) == I && !Open.contains(Phi))
        if (is_contained(I->operands(), Phi) && !I->hasOneUse())
          return term(Phi);
    if (auto *Phi = dyn_cast<PHINode>(I))
      return merged(Phi);
    if (isa<LoadInst>(I))
      return tensor(*I);
    if (isa<CastInst, FreezeInst>(I))
      return term(I->getOperand(0));
    return operation(*I);
  }

  Term operation(const Instruction &I) {
    const Value *X;
    const APInt *C;
    const APFloat *R;
    if (match(&I, m_Shl(m_Value(X), m_APInt(C))))
      return apply("*", {term(X), number(std::ldexp(1, C->getLimitedValue(64)))});
    if (match(&I, m_Add(m_Value(X), m_Negative(C))))
      return apply("-", {term(X), number(-C->signedRoundToDouble())});
    if (match(&I, m_FAdd(m_Value(X), m_APFloat(R))) && R->isNegative() &&
        I.getType()->getScalarSizeInBits() <= 64)
      return apply("-", {term(X), number(-R->convertToDouble())});
    if (match(&I, m_Neg(m_Value(X))))
      return apply("neg", {term(X)});
    auto *Call = dyn_cast<CallInst>(&I);
    Term Result = leaf(Call ? Call->getCalledOperand()->getName().str() : symbolOf(I.getOpcode()));
    for (const Value *Operand : Call ? Call->args() : I.operands())
      Result.Operands.push_back(term(Operand));
    return Result;
  }

  const Value *updateOf(const PHINode *Phi) const {
    const Loop *L = Loops.getLoopFor(Phi->getParent());
    bool Carried = L && L->getHeader() == Phi->getParent() && L->isLoopSimplifyForm();
    return Carried ? Phi->getIncomingValueForBlock(L->getLoopLatch()) : nullptr;
  }

  Term merged(const PHINode *Phi) {
    std::string Name = "carried " + utohexstr(reinterpret_cast<uintptr_t>(Phi));
    if (!Open.insert(Phi).second)
      return leaf(Name);
    Term Result = leaf("carried");
    if (const Value *Update = updateOf(Phi)) {
      const Value *Start = Phi->getIncomingValue(Phi->getIncomingValue(0) == Update);
      auto IsPhi = [&](const Term &T) { return T.Label == Name; };
      Result = accumulated(term(Update), IsPhi, term(Start)).value_or(Result);
    } else { // the other ways in are those that skip a loop
      Result = term(Phi->getIncomingValue(0));
      for (const Value *Incoming : drop_begin(Phi->incoming_values()))
        if (Term Other = term(Incoming); Other.size() > Result.size())
          Result = Other;
    }
    Open.erase(Phi);
    return Result;
  }

  Subscripts Addresses;
  LoopInfo &Loops;
  SmallPtrSet<const PHINode *, 8> Open;
  unsigned Nodes = 0;
};

} // namespace

unsigned Term::size() const {
  unsigned Total = 1;
  for (const Term &Operand : Operands)
    Total += Operand.size();
  return Total;
}

std::vector<Statement> statementsOf(Function &F, FunctionAnalysisManager &Analyses) {
  Reader Statements(F, Analyses);
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : *Block)
      Statements.read(I);
  return std::move(Statements.Statements);
}

} // namespace konrul
