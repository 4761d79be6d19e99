#include "Extract.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace konrul {
namespace {

// Declares each global when it is first met, and defines it later.
class Extractor final : ValueMaterializer {
public:
  Extractor(const SmallPtrSetImpl<const Function *> &Bodies, Module &Into)
      : Bodies(Bodies), Into(Into), Mapper(Copies, RF_NoModuleLevelChanges, nullptr, this) {}

  Function *run(const Function &Root) {
    auto *Copy = cast<Function>(Mapper.mapValue(Root));
    define(Root, *Copy);
    while (!Pending.empty()) {
      const Value *Next = Pending.pop_back_val();
      if (auto *Variable = dyn_cast<GlobalVariable>(Next))
        define(*Variable, *cast<GlobalVariable>(Copies[Next]));
      else if (Next != &Root)
        define(*cast<Function>(Next), *cast<Function>(Copies[Next]));
    }
    return Copy;
  }

private:
  Value *materialize(Value *V) override {
    auto *Global = dyn_cast<GlobalValue>(V);
    if (!Global)
      return nullptr;
    if (auto *Signature = dyn_cast<FunctionType>(Global->getValueType())) {
      auto *Copy = Function::Create(Signature, GlobalValue::ExternalLinkage,
                                    Global->getAddressSpace(), Global->getName(), &Into);
      if (auto *F = dyn_cast<Function>(Global)) {
        Copy->setAttributes(F->getAttributes());
        Copy->setCallingConv(F->getCallingConv());
        if (F->isDeclaration())
          Copy->setLinkage(F->getLinkage());
        else if (Bodies.contains(F))
          Pending.push_back(F);
      }
      return Copy;
    }
    if (isa<GlobalVariable>(Global))
      Pending.push_back(Global);
    return new GlobalVariable(Into, Global->getValueType(), false, GlobalValue::ExternalLinkage,
                              nullptr, Global->getName(), nullptr, Global->getThreadLocalMode(),
                              Global->getAddressSpace());
  }

  void define(const GlobalVariable &Original, GlobalVariable &Copy) {
    Copy.setLinkage(Original.getLinkage());
    Copy.copyAttributesFrom(&Original);
    Copy.copyMetadata(&Original, 0);
    Copy.setConstant(Original.isConstant());
    if (Original.hasInitializer())
      Copy.setInitializer(Mapper.mapConstant(*Original.getInitializer()));
  }

  void define(const Function &Original, Function &Copy) {
    Copy.setLinkage(Original.getLinkage());
    Copy.copyAttributesFrom(&Original);
    Copy.copyMetadata(&Original, 0);
    for (auto [Old, New] : zip(Original.args(), Copy.args())) {
      New.setName(Old.getName());
      Copies[&Old] = &New;
    }
    for (const BasicBlock &Block : Original)
      Copies[&Block] = CloneBasicBlock(&Block, Copies, "", &Copy);
    Mapper.remapFunction(Copy);
    // A pass that deletes an assignment would follow a shared ID into the original.
    DenseMap<DIAssignID *, DIAssignID *> Assignments;
    for (Instruction &I : instructions(Copy))
      at::remapAssignID(Assignments, I);
  }

  const SmallPtrSetImpl<const Function *> &Bodies;
  Module &Into;
  ValueToValueMapTy Copies;
  ValueMapper Mapper;
  SmallVector<const GlobalValue *> Pending;
};

} // namespace

Function *extract(const Function &Root, const SmallPtrSetImpl<const Function *> &Bodies,
                  Module &Into) {
  const Module &From = *Root.getParent();
  Into.setDataLayout(From.getDataLayout());
  Into.setTargetTriple(From.getTargetTriple());
  if (const NamedMDNode *Flags = From.getModuleFlagsMetadata())
    for (const MDNode *Flag : Flags->operands())
      Into.addModuleFlag(const_cast<MDNode *>(Flag));
  return Extractor(Bodies, Into).run(Root);
}

} // namespace konrul
