#include "Listing.h"

#include "Canonicalize.h"
#include "DebugInfo.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace konrul {
namespace {

constexpr uint64_t MaxTableBytes = 1 << 18;

std::string nameOf(Type *T) {
  std::string Name;
  raw_string_ostream(Name) << *T;
  return Name;
}

class Lister {
public:
  explicit Lister(Function &F) : F(F), Layout(F.getParent()->getDataLayout()) {}

  json::Value run() {
    ReversePostOrderTraversal<Function *> Order(&F);
    for (Argument &Arg : F.args())
      Numbers.try_emplace(&Arg, Numbers.size());
    for (BasicBlock *Block : Order) {
      BlockNumbers.try_emplace(Block, BlockNumbers.size());
      for (Instruction &I : *Block) {
        Numbers.try_emplace(&I, Numbers.size());
        for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
          if (!Record.hasArgList() && !Record.getExpression()->isFragment())
            name(Record.getVariableLocationOp(0), Record.getVariable());
      }
    }
    json::Array Blocks;
    for (BasicBlock *Block : Order) {
      json::Array Instructions;
      for (Instruction &I : *Block)
        Instructions.push_back(instruction(I));
      Blocks.push_back(std::move(Instructions));
    }

    DominatorTree Dominators(F);
    LoopInfo Info(Dominators);
    json::Array Loops;
    for (Loop *L : Info.getLoopsInPreorder())
      Loops.push_back(json::Object{{"blocks", blockNumbers(L->getBlocks())},
                                   {"position", positionOf(L->getStartLoc())}});

    json::Array Parameters, Arguments;
    for (auto [Number, Parameter] : enumerate(parametersOf(F))) {
      auto *Pointer =
          Parameter ? dyn_cast_or_null<DIDerivedType>(bare(Parameter->getType())) : nullptr;
      auto *Typed = Pointer && Number < F.arg_size() && !bare(Pointer->getBaseType())
                        ? Variables.lookup(F.getArg(Number))
                        : nullptr;
      Parameters.push_back(
          Parameter ? json::Value(json::Array{Parameter->getName().str(),
                                              Types.add((Typed ? Typed : Parameter)->getType())})
                    : nullptr);
    }
    for (Argument &Arg : F.args())
      Arguments.push_back(nameOf(Arg.getType()));
    DITypeRefArray Signature = F.getSubprogram()->getType()->getTypeArray();
    unsigned Returns = Types.add(Signature.size() ? Signature[0] : nullptr);
    return json::Object{{"parameters", std::move(Parameters)},
                        {"arguments", std::move(Arguments)},
                        {"returns", Returns},
                        {"returns_record", returnsRecord(F)},
                        {"blocks", std::move(Blocks)},
                        {"loops", std::move(Loops)},
                        {"reducible", !containsIrreducibleCFG<const BasicBlock *>(Order, Info)},
                        {"globals", std::move(Globals)},
                        {"types", Types.take()}};
  }

private:
  // A value goes by its first variable's name, or by the first that says what it points to.
  void name(const Value *V, const DILocalVariable *Variable) {
    const DILocalVariable *&Known = Variables[V];
    auto *Pointer = Known ? dyn_cast_or_null<DIDerivedType>(bare(Known->getType())) : nullptr;
    if (!Known || (Pointer && !bare(Pointer->getBaseType())))
      Known = Variable;
  }

  template <typename Range> json::Array blockNumbers(Range &&Blocks) {
    json::Array Result;
    for (const BasicBlock *Block : Blocks)
      Result.push_back(BlockNumbers.contains(Block) ? int(BlockNumbers[Block]) : -1);
    return Result;
  }

  json::Value variable(const DIVariable *Variable) {
    return json::Array{Variable->getName().str(), Types.add(Variable->getType())};
  }

  json::Object global(GlobalVariable &Global) {
    SmallVector<DIGlobalVariableExpression *> Records;
    Global.getDebugInfo(Records);
    json::Object Row{{"type", nameOf(Global.getValueType())}};
    if (!Records.empty()) {
      Row["variable"] = variable(Records[0]->getVariable());
      Row["static_local"] = isa_and_nonnull<DILocalScope>(Records[0]->getVariable()->getScope());
    }
    if (Global.isConstant() && Global.hasDefinitiveInitializer())
      if (Layout.getTypeAllocSize(Global.getValueType()) <= MaxTableBytes)
        if (Constant *Raw = ReadByteArrayFromGlobal(&Global, 0)) {
          json::Array Bytes;
          for (unsigned At = 0; At < Raw->getType()->getArrayNumElements(); ++At)
            Bytes.push_back(cast<ConstantInt>(Raw->getAggregateElement(At))->getZExtValue());
          Row["bytes"] = std::move(Bytes);
        }
    return Row;
  }

  json::Value operand(Value *V) {
    if (auto Found = Numbers.find(V); Found != Numbers.end())
      return Found->second;
    json::Object Row{{"type", nameOf(V->getType())}};
    APInt Offset(64, 0);
    if (auto *Integer = dyn_cast<ConstantInt>(V); Integer && Integer->getBitWidth() <= 64) {
      Row["bits"] = Integer->getZExtValue();
    } else if (auto *Real = dyn_cast<ConstantFP>(V);
               Real && Layout.getTypeSizeInBits(V->getType()) <= 64) {
      Row["bits"] = Real->getValueAPF().bitcastToAPInt().getZExtValue();
    } else if (isa<ConstantPointerNull>(V)) {
      Row["bits"] = 0;
    } else if (isa<UndefValue>(V)) {
      Row["undefined"] = true;
    } else if (V->getType()->isPointerTy()) {
      if (auto *Global = dyn_cast<GlobalVariable>(
              V->stripAndAccumulateConstantOffsets(Layout, Offset, true))) {
        std::string Name = Global->getName().str();
        if (!Globals.get(Name))
          Globals[Name] = global(*Global);
        Row["global"] = Name;
        Row["offset"] = Offset.getSExtValue();
      }
    }
    return Row;
  }

  json::Value instruction(Instruction &I) {
    json::Object Row{{"id", Numbers[&I]},
                     {"op", I.getOpcodeName()},
                     {"type", nameOf(I.getType())},
                     {"position", positionOf(I.getDebugLoc())}};
    SmallVector<Value *> Operands(I.operands());
    if (auto *Variable = Variables.lookup(&I))
      Row["variable"] = variable(Variable);
    if (isa<OverflowingBinaryOperator>(I) && I.hasNoSignedWrap())
      Row["nsw"] = true;
    if (isa<FPMathOperator>(I) && I.getFastMathFlags().any())
      Row["fast_math"] = true;
    if (I.isVolatile() || I.isAtomic())
      Row["volatile"] = true;

    if (auto *Compare = dyn_cast<CmpInst>(&I)) {
      Row["detail"] = CmpInst::getPredicateName(Compare->getPredicate());
    } else if (auto *Phi = dyn_cast<PHINode>(&I)) {
      Row["blocks"] = blockNumbers(Phi->blocks());
    } else if (auto *Local = dyn_cast<AllocaInst>(&I)) {
      Row["scales"] =
          json::Array{Layout.getTypeAllocSize(Local->getAllocatedType()).getFixedValue()};
    } else if (auto *Address = dyn_cast<GetElementPtrInst>(&I)) {
      Operands = {Address->getPointerOperand()};
      Row["scales"] = scales(*Address, Operands);
    } else if (auto *Call = dyn_cast<CallBase>(&I)) {
      Operands.assign(Call->arg_begin(), Call->arg_end());
      if (auto *Callee = dyn_cast<Function>(Call->getCalledOperand())) {
        Intrinsic::ID Id = Callee->getIntrinsicID();
        Row["detail"] = (Id ? Intrinsic::getBaseName(Id) : Callee->getName()).str();
        Row["op"] = reportsError(*Callee) ? "fail" : Callee->isDeclaration() ? "call" : "recurse";
      }
    } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
      Operands = {Switch->getCondition()};
      for (auto Case : Switch->cases())
        Operands.push_back(Case.getCaseValue());
    }
    if (I.isTerminator())
      Row["blocks"] = blockNumbers(successors(&I));

    json::Array Listed;
    for (Value *V : Operands)
      if (!isa<BasicBlock, MetadataAsValue>(V))
        Listed.push_back(operand(V));
    Row["operands"] = std::move(Listed);
    return Row;
  }

  // The bytes that each further operand steps by.
  json::Array scales(GetElementPtrInst &Address, SmallVectorImpl<Value *> &Operands) {
#if LLVM_VERSION_MAJOR < 20
    MapVector<Value *, APInt> Steps;
#else
    SmallMapVector<Value *, APInt, 4> Steps;
#endif
    APInt Offset(64, 0);
    Address.collectOffset(Layout, 64, Steps, Offset);
    Operands.push_back(ConstantInt::get(F.getContext(), Offset));
    json::Array Scales{1};
    for (auto &[Index, Scale] : Steps) {
      Operands.push_back(Index);
      Scales.push_back(Scale.getSExtValue());
    }
    return Scales;
  }

  Function &F;
  const DataLayout &Layout;
  DenseMap<const Value *, unsigned> Numbers;
  DenseMap<const BasicBlock *, unsigned> BlockNumbers;
  DenseMap<const Value *, const DILocalVariable *> Variables;
  json::Object Globals;
  TypeTable Types;
};

} // namespace

json::Value definitions(const Module &M) {
  json::Array Rows;
  for (const Function &F : M) {
    const DISubprogram *Source = F.getSubprogram();
    if (F.isDeclaration() || !Source)
      continue;
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
    FindFunctionBackedges(F, BackEdges);
    auto Path = [](const DIScope *Scope) {
      return json::Array{Scope->getDirectory().str(), Scope->getFilename().str()};
    };
    Rows.push_back(json::Object{{"symbol", F.getName().str()},
                                {"name", Source->getName().str()},
                                {"file", Path(Source)},
                                {"unit", Path(Source->getUnit())},
                                {"line", Source->getLine()},
                                {"pointer_bits", M.getDataLayout().getPointerSizeInBits()},
                                {"has_loop", !BackEdges.empty()}});
  }
  return Rows;
}

json::Value listing(Function &F) { return Lister(F).run(); }

std::string runnable(Function &F) {
  std::unique_ptr<Module> Copy = CloneModule(*F.getParent());
  StripDebugInfo(*Copy);
  for (GlobalObject &Global : Copy->global_objects()) {
    Global.setComdat(nullptr);
    if (auto *Variable = dyn_cast<GlobalVariable>(&Global); Variable && Variable->isDeclaration())
      if (Variable->getValueType()->isSized()) {
        Variable->setInitializer(Constant::getNullValue(Variable->getValueType()));
        Variable->setConstant(false);
      }
    if (!Global.isDeclaration() && Global.getName() != F.getName())
      Global.setLinkage(GlobalValue::InternalLinkage);
  }
  Analyses Managers;
  GlobalDCEPass().run(*Copy, Managers.Modules);
  for (Function &Each : *Copy)
    if (Each.isDeclaration() && reportsError(Each) && !Each.isIntrinsic())
      new UnreachableInst(F.getContext(), BasicBlock::Create(F.getContext(), "", &Each));
  if (Function *Marker = Copy->getFunction("konrul.result"))
    ReturnInst::Create(F.getContext(), BasicBlock::Create(F.getContext(), "", Marker));
  for (GlobalVariable &Variable : Copy->globals()) // the tests set these
    if (!Variable.isConstant())
      Variable.setLinkage(GlobalValue::ExternalLinkage);
  std::string Text;
  raw_string_ostream(Text) << *Copy;
  return Text;
}

} // namespace konrul
