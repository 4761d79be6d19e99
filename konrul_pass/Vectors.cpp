#include "Vectors.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;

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
  if (Words.size() >= 4 && Words[1] == "x86" &&
      (Words[3] == "blendv" || Words[3] == "blendvps" || Words[3] == "blendvpd")) {
    Value *Test;
    if (!match(Call.getArgOperand(2), m_BitCast(m_SExt(m_Value(Test)))) ||
        Test->getType() != CmpInst::makeCmpResultType(Call.getType()))
      return nullptr;
    return IRBuilder<>(&Call).CreateSelect(Test, Call.getArgOperand(1), Call.getArgOperand(0));
  }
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

// `__m128i` is two longs, whatever it holds. This gives the value in the lanes that it is used as.
Value *inLanes(Value *V, Type *Lanes, DenseMap<std::pair<Value *, Type *>, Value *> &Done) {
  auto *I = dyn_cast<Instruction>(V);
  if (V->getType() == Lanes)
    return V;
  if (!I)
    return isa<Constant>(V) ? ConstantFoldCastOperand(Instruction::BitCast, cast<Constant>(V),
                                                      Lanes, DataLayout("e"))
                            : nullptr;
  if (auto Known = Done.find({V, Lanes}); Known != Done.end())
    return Known->second;
  IRBuilder<> Builder(I);
  Value *&Result = Done[{V, Lanes}];
  if (auto *Load = dyn_cast<LoadInst>(I); Load && Load->isSimple())
    return Result = Builder.CreateAlignedLoad(Lanes, Load->getPointerOperand(), Load->getAlign());
  if (auto *Phi = dyn_cast<PHINode>(I)) {
    PHINode *Retyped = Builder.CreatePHI(Lanes, Phi->getNumIncomingValues());
    Result = Retyped;
    for (auto [Incoming, Block] : zip(Phi->incoming_values(), Phi->blocks())) {
      Value *Each = inLanes(Incoming, Lanes, Done);
      Retyped->addIncoming(
          Each ? Each : IRBuilder<>(Block->getTerminator()).CreateBitCast(Incoming, Lanes), Block);
    }
    return Retyped;
  }
  if (isa<BitCastInst>(I))
    return inLanes(I->getOperand(0), Lanes, Done);
  if (!I->isBitwiseLogicOp() || !Lanes->isIntOrIntVectorTy())
    return nullptr;
  Value *A = inLanes(I->getOperand(0), Lanes, Done), *B = inLanes(I->getOperand(1), Lanes, Done);
  return A && B ? Done[{V, Lanes}] = Builder.CreateBinOp(cast<BinaryOperator>(I)->getOpcode(), A, B)
                : nullptr;
}

bool changesLanes(Value *V) {
  auto *Cast = dyn_cast<BitCastInst>(V);
  return Cast && Cast->getSrcTy()->isVectorTy() && Cast->getDestTy()->isVectorTy() &&
         Cast->getSrcTy()->getScalarSizeInBits() != Cast->getDestTy()->getScalarSizeInBits();
}

// The narrowest lanes that a stored value was last computed in.
Type *lanesOf(Value *V, unsigned Depth = 0) {
  auto *I = dyn_cast<Instruction>(V);
  if (changesLanes(V))
    return I->getOperand(0)->getType();
  if (I && Depth < 4 && (isa<PHINode>(I) || I->isBitwiseLogicOp()))
    for (Value *Operand : I->operands())
      if (Type *Found = lanesOf(Operand, Depth + 1))
        return Found;
  return nullptr;
}

using Pair = std::array<Value *, 2>;

// As GCC's library has it: floats by the plain formula in double, and doubles by Smith's method.
Pair quotient(IRBuilder<> &B, Pair Top, Pair Bottom, bool WereFloats) {
  auto Sum = [&](Value *X, Value *Y, Value *Z) { return B.CreateFAdd(B.CreateFMul(X, Y), Z); };
  auto [P, Q] = Top;
  auto [C, D] = Bottom;
  if (WereFloats) {
    Value *Norm = Sum(C, C, B.CreateFMul(D, D)), *QC = B.CreateFMul(Q, C);
    return {B.CreateFDiv(Sum(P, C, B.CreateFMul(Q, D)), Norm),
            B.CreateFDiv(B.CreateFSub(QC, B.CreateFMul(P, D)), Norm)};
  }
  Value *Width = B.CreateUnaryIntrinsic(Intrinsic::fabs, C);
  Value *Steep = B.CreateFCmpOLT(Width, B.CreateUnaryIntrinsic(Intrinsic::fabs, D));
  Value *Small = B.CreateSelect(Steep, C, D), *Large = B.CreateSelect(Steep, D, C);
  Value *First = B.CreateSelect(Steep, P, Q), *Second = B.CreateSelect(Steep, Q, P);
  Value *Ratio = B.CreateFDiv(Small, Large), *Norm = Sum(Small, Ratio, Large);
  Value *Real = B.CreateFDiv(Sum(First, Ratio, Second), Norm);
  // Neither difference is the other negated: a zero's sign would put a real quotient at angle -pi.
  Value *Scaled = B.CreateFMul(Second, Ratio), *Ahead = B.CreateFSub(Scaled, First);
  return {Real, B.CreateFDiv(B.CreateSelect(Steep, Ahead, B.CreateFSub(First, Scaled)), Norm)};
}

// The library rescales extreme operands and mends infinities. That path gets a dead end, which a
// precondition then rules out.
void excludeExtremes(CallInst &Call, Pair Top, Pair Bottom) {
  IRBuilder<> B(&Call);
  auto Size = [&](Pair Parts) {
    Value *Real = B.CreateUnaryIntrinsic(Intrinsic::fabs, Parts[0]);
    return B.CreateMaxNum(Real, B.CreateUnaryIntrinsic(Intrinsic::fabs, Parts[1]));
  };
  Value *Divisor = Size(Bottom), *Largest = B.CreateMaxNum(Size(Top), Divisor);
  Value *Tiny = B.CreateFCmpOLT(Divisor, ConstantFP::get(B.getDoubleTy(), 1e-150));
  Value *Huge = B.CreateFCmpOGT(Largest, ConstantFP::get(B.getDoubleTy(), 1e150));
  B.SetInsertPoint(SplitBlockAndInsertIfThen(B.CreateOr(Tiny, Huge), &Call, /*Unreachable=*/true));
  B.CreateIntrinsic(B.getVoidTy(), Intrinsic::trap, {});
}

Value *divide(CallInst &Call) {
  IRBuilder<> B(&Call);
  Type *Part = Call.getArgOperand(0)->getType();
  auto Wide = [&](unsigned At) { return B.CreateFPExt(Call.getArgOperand(At), B.getDoubleTy()); };
  Pair Top{Wide(0), Wide(1)}, Bottom{Wide(2), Wide(3)};
  excludeExtremes(Call, Top, Bottom);
  B.SetInsertPoint(&Call);
  Value *Result = PoisonValue::get(Call.getType());
  for (auto [At, Each] : enumerate(quotient(B, Top, Bottom, Part->isFloatTy())))
    Result = Call.getType()->isVectorTy()
                 ? B.CreateInsertElement(Result, B.CreateFPTrunc(Each, Part), At)
                 : B.CreateInsertValue(Result, B.CreateFPTrunc(Each, Part), At);
  return Result;
}

Value *modulus(CallInst &Call) {
  IRBuilder<> B(&Call);
  Type *Part = Call.getType();
  auto Operand = [&](unsigned At) {
    return Call.arg_size() == 2 ? Call.getArgOperand(At)
                                : B.CreateExtractElement(Call.getArgOperand(0), At);
  };
  StringRef Name = Part->isFloatTy() ? "hypotf" : "hypot";
  return B.CreateCall(Call.getModule()->getOrInsertFunction(Name, Part, Part, Part),
                      {Operand(0), Operand(1)});
}

Value *expandComplex(CallInst &Call) {
  Function *Callee = Call.getCalledFunction();
  StringRef Name = Callee && Callee->isDeclaration() ? Callee->getName() : "";
  if ((Name == "__divsc3" || Name == "__divdc3") && Call.arg_size() == 4)
    return divide(Call);
  bool InLanes = Call.arg_size() == 1 && Call.getArgOperand(0)->getType()->isVectorTy();
  bool Unpacked = InLanes || Call.arg_size() == 2;
  return (Name == "cabs" || Name == "cabsf") && Unpacked ? modulus(Call) : nullptr;
}

} // namespace

void expandComplexCalls(Function &F) {
  for (Instruction *I : SmallVector<Instruction *>(make_pointer_range(instructions(F))))
    if (auto *Call = dyn_cast<CallInst>(I))
      if (Value *Plain = expandComplex(*Call)) {
        Call->replaceAllUsesWith(Plain);
        Call->eraseFromParent();
      }
}

void restoreLanes(Function &F) {
  DenseMap<std::pair<Value *, Type *>, Value *> Done;
  SmallVector<Instruction *> All(make_pointer_range(instructions(F)));
  for (Instruction *I : All) {
    if (auto *Store = dyn_cast<StoreInst>(I)) {
      if (Type *Lanes = lanesOf(Store->getValueOperand()))
        if (Value *Plain = inLanes(Store->getValueOperand(), Lanes, Done))
          Store->setOperand(0, Plain);
    } else if (changesLanes(I)) {
      if (Value *Plain = inLanes(I->getOperand(0), I->getType(), Done))
        I->replaceAllUsesWith(Plain);
    }
  }
}

void expandVectorIntrinsics(Function &F) {
  for (Instruction &I : make_early_inc_range(instructions(F)))
    if (auto *Call = dyn_cast<IntrinsicInst>(&I))
      if (Value *Plain = expand(*Call)) {
        Call->replaceAllUsesWith(Plain);
        Call->eraseFromParent();
      }
}

} // namespace konrul
