#include "Vectors.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace konrul {
namespace {

// Within each 128 bits, the pairs of A and then those of B.
Value *pairwise(IRBuilder<> &Builder, Instruction::BinaryOps Op, Value *A, Value *B) {
  int Lanes = cast<FixedVectorType>(A->getType())->getNumElements();
  int Group = 128 / A->getType()->getScalarSizeInBits();
  SmallVector<int> Even, Odd;
  for (int Start = 0; Start < Lanes; Start += Group)
    for (int Source : {0, Lanes})
      for (int Lane = 0; Lane < Group; Lane += 2) {
        Even.push_back(Source + Start + Lane);
        Odd.push_back(Source + Start + Lane + 1);
      }
  Value *Left = Builder.CreateShuffleVector(A, B, Even);
  return Builder.CreateBinOp(Op, Left, Builder.CreateShuffleVector(A, B, Odd));
}

Value *alternate(IRBuilder<> &Builder, Value *A, Value *B) {
  int Lanes = cast<FixedVectorType>(A->getType())->getNumElements();
  SmallVector<int> Picks;
  for (int Lane = 0; Lane < Lanes; ++Lane)
    Picks.push_back(Lane % 2 * Lanes + Lane);
  Value *Difference = Builder.CreateFSub(A, B);
  return Builder.CreateShuffleVector(Difference, Builder.CreateFAdd(A, B), Picks);
}

Value *expand(IntrinsicInst &Call) {
  SmallVector<StringRef> Words; // llvm.x86.avx.max.ps.256
  Call.getCalledFunction()->getName().split(Words, '.');
  if (Words.size() < 5 || Words[1] != "x86" || Call.arg_size() != 2 ||
      (Words[4] != "ps" && Words[4] != "pd"))
    return nullptr;
  IRBuilder<> Builder(&Call);
  Value *A = Call.getArgOperand(0), *B = Call.getArgOperand(1);
  if (Words[3] == "max")
    return Builder.CreateSelect(Builder.CreateFCmpOGT(A, B), A, B);
  if (Words[3] == "min")
    return Builder.CreateSelect(Builder.CreateFCmpOLT(A, B), A, B);
  if (Words[3] == "hadd" || Words[3] == "hsub")
    return pairwise(Builder, Words[3] == "hadd" ? Instruction::FAdd : Instruction::FSub, A, B);
  return Words[3] == "addsub" ? alternate(Builder, A, B) : nullptr;
}

} // namespace

void expandVectorIntrinsics(Function &F) {
  for (Instruction &I : make_early_inc_range(instructions(F)))
    if (auto *Call = dyn_cast<IntrinsicInst>(&I))
      if (Value *Plain = expand(*Call)) {
        Call->replaceAllUsesWith(Plain);
        Call->eraseFromParent();
      }
}

} // namespace konrul
