#include "Features.h"

#include "Canonicalize.h"
#include "DebugInfo.h"
#include "Terms.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace konrul {
namespace {

template <typename T> std::string printed(const T &Thing) {
  std::string Text;
  raw_string_ostream(Text) << Thing;
  return Text;
}

std::string spelling(const Term &T) {
  std::string Text = T.Label;
  for (const Term &Operand : T.Operands)
    Text += "(" + spelling(Operand) + ")";
  return Text;
}

void orderOperands(Term &T) {
  for_each(T.Operands, orderOperands);
  if (T.Is == Term::Kind::Operator && (T.Label == "+" || T.Label == "*"))
    stable_sort(T.Operands, [](auto &A, auto &B) { return spelling(A) < spelling(B); });
}

// Indices are numbered as the target's axes and then the operands, by name, meet their loops, so
// the order of the loops does not matter.
class Describer {
public:
  explicit Describer(Statement S) : S(std::move(S)) {
    orderOperands(this->S.Value);
    collect(this->S.Value);
    stable_sort(Leaves, [](const Term *A, const Term *B) { return A->Label < B->Label; });
    Leaves.insert(Leaves.begin(), &this->S.Target);
    for (const Term *Leaf : Leaves)
      for (const Axis &Each : Leaf->Axes)
        Indices.insert(Each.Loops.begin(), Each.Loops.end());
  }

  json::Object run() {
    json::Array Variables, Tuples;
    for (const Term *Leaf : Leaves) {
      Variables.push_back(Leaf->Label);
      Tuples.push_back(tuple(*Leaf));
    }
    return json::Object{{"position", positionOf(S.Source->getDebugLoc())},
                        {"type", printed(*S.Source->getOperand(0)->getType())},
                        {"variables", std::move(Variables)},
                        {"index_tuples", std::move(Tuples)},
                        {"applications", std::move(Applications)},
                        {"target", tree(S.Target)},
                        {"value", tree(S.Value)}};
  }

private:
  void collect(const Term &T) {
    if (T.Is != Term::Kind::Operator)
      return Leaves.push_back(&T);
    json::Array Application{T.Label};
    for (const Term &Operand : T.Operands) {
      collect(Operand);
      Application.push_back(Operand.Label);
    }
    Applications.push_back(std::move(Application));
  }

  // For each index, the axes that it subscripts, counted from 1.
  json::Array tuple(const Term &Leaf) const {
    json::Array Tuple;
    for (const Loop *L : Indices) {
      json::Array Positions;
      for (auto [Position, Each] : enumerate(Leaf.Axes))
        if (is_contained(Each.Loops, L))
          Positions.push_back(Position + 1);
      Tuple.push_back(std::move(Positions));
    }
    return Tuple;
  }

  json::Object tree(const Term &T) const {
    if (T.Is == Term::Kind::Constant)
      return json::Object{{"constant", T.Label}};
    json::Array Parts;
    for (const Term &Operand : T.Operands)
      Parts.push_back(tree(Operand));
    if (T.Is == Term::Kind::Operator)
      return json::Object{{"operator", T.Label}, {"operands", std::move(Parts)}};
    json::Array Strides;
    for (const Axis &Each : T.Axes) {
      json::Array Numbers;
      for (const Loop *L : Each.Loops)
        Numbers.push_back(find(Indices, L) - Indices.begin());
      Parts.push_back(std::move(Numbers));
      Strides.push_back(Each.Stride ? json::Value(printed(*Each.Stride)) : nullptr);
    }
    return json::Object{
        {"tensor", T.Label}, {"axes", std::move(Parts)}, {"strides", std::move(Strides)}};
  }

  Statement S;
  std::vector<const Term *> Leaves;
  SetVector<const Loop *> Indices;
  json::Array Applications;
};

} // namespace

json::Value measure(Function &F) {
  Analyses Managers;
  shrink(F, Managers);
  for (Argument &Arg : F.args())
    Arg.setName(pathOf(&Arg));

  json::Array Loops, Statements;
  auto &Evolution = Managers.Functions.getResult<ScalarEvolutionAnalysis>(F);
  for (const Loop *L : Managers.Functions.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    const SCEV *Repeats = Evolution.getBackedgeTakenCount(L);
    bool Known = !isa<SCEVCouldNotCompute>(Repeats);
    Loops.push_back(json::Object{{"position", positionOf(L->getStartLoc())},
                                 {"depth", L->getLoopDepth()},
                                 {"repeats", Known ? json::Value(printed(*Repeats)) : nullptr}});
  }
  size_t Variables = 0;
  for (Statement &Each : statementsOf(F, Managers.Functions)) {
    json::Object Row = Describer(Each).run();
    Variables += Row.getArray("variables")->size();
    Statements.push_back(std::move(Row));
  }
  return json::Object{{"function", F.getName().str()},
                      {"variable_count", Variables},
                      {"loops", std::move(Loops)},
                      {"statements", std::move(Statements)}};
}

} // namespace konrul
