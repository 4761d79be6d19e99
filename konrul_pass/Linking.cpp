#include "Linking.h"

#include "Canonicalize.h"
#include "Extract.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace konrul {
namespace {

StringRef linkageOf(const GlobalValue &Global) {
  if (Global.isInterposable() || !isa<Function, GlobalVariable>(Global))
    return "replaceable";
  return Global.isDiscardableIfUnused() || Global.hasAppendingLinkage() ? "private" : "exported";
}

json::Array callsOf(const Function &F) {
  SetVector<const Function *> Callees;
  for (const Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      if (auto *Callee = dyn_cast<Function>(Call->getCalledOperand()))
        Callees.insert(Callee);
  json::Array Names;
  for (const Function *Callee : Callees)
    if (!Callee->isIntrinsic() && !Callee->hasExternalWeakLinkage() && !reportsError(*Callee))
      Names.push_back(Callee->getName().str());
  return Names;
}

unsigned lastLineOf(const Function &F) {
  unsigned Last = 0;
  if (const DISubprogram *Source = F.getSubprogram())
    for (const Instruction &I : instructions(F))
      if (const DILocation *At = I.getDebugLoc(); At && At->getFile() == Source->getFile())
        Last = std::max(Last, At->getLine());
  return Last;
}

// Through calls, addresses and the contents of variables.
SmallPtrSet<const Function *, 16> functionsReachedFrom(const Function &Root) {
  SetVector<const Constant *> Reached;
  Reached.insert(&Root);
  auto Visit = [&](const User &Holder) {
    for (const Value *Operand : Holder.operands())
      if (auto *Fixed = dyn_cast_or_null<Constant>(Operand))
        Reached.insert(Fixed);
  };
  SmallPtrSet<const Function *, 16> Functions;
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    Visit(*Reached[Next]);
    if (auto *F = dyn_cast<Function>(Reached[Next])) {
      Functions.insert(F);
      for_each(instructions(*F), Visit);
    }
  }
  return Functions;
}

bool passesAsExpected(const CallBase &Call, const Function &Callee) {
  if (Call.getFunctionType() != Callee.getFunctionType() ||
      Call.getCallingConv() != Callee.getCallingConv())
    return false;
  AttributeList Given = Call.getAttributes(), Expected = Callee.getAttributes();
  for (Attribute::AttrKind Kind :
       {Attribute::SExt, Attribute::ZExt, Attribute::ByVal, Attribute::StructRet}) {
    if (Given.hasRetAttr(Kind) != Expected.hasRetAttr(Kind))
      return false;
    for (unsigned At = 0; At < Callee.arg_size(); ++At)
      if (Given.hasParamAttr(At, Kind) != Expected.hasParamAttr(At, Kind))
        return false;
  }
  const DataLayout &Layout = Callee.getParent()->getDataLayout();
  return all_of(Callee.args(), [&](const Argument &Arg) {
    return !Arg.hasByValAttr() ||
           Layout.getTypeAllocSize(Arg.getParamByValType()) ==
               Layout.getTypeAllocSize(Call.getParamByValType(Arg.getArgNo()));
  });
}

Error checkCalls(const Function &Callee) {
  for (const Use &Mention : Callee.uses())
    if (auto *Call = dyn_cast<CallBase>(Mention.getUser());
        Call && Call->isCallee(&Mention) && !passesAsExpected(*Call, Callee))
      return createStringError("the declaration of " + Callee.getName() +
                               " does not match its definition");
  return Error::success();
}

// An einsum tells variables apart by their names alone.
Error checkNames(const Module &M) {
  StringMap<const GlobalVariable *> Named;
  for (const GlobalVariable &Variable : M.globals()) {
    SmallVector<DIGlobalVariableExpression *> Records;
    Variable.getDebugInfo(Records);
    const DIVariable *Source = Records.empty() ? nullptr : Records[0]->getVariable();
    bool HasName =
        Source && !Source->getName().empty() && !isa_and_nonnull<DILocalScope>(Source->getScope());
    StringRef Name = HasName ? Source->getName() : Variable.getName();
    const GlobalVariable *First = Named.try_emplace(Name, &Variable).first->second;
    auto Contents = [](const GlobalVariable *V) -> const Constant * {
      return V->isConstant() && V->hasDefinitiveInitializer() ? V->getInitializer() : V;
    };
    if (Contents(First) != Contents(&Variable))
      return createStringError("two files each have their own variable called " + Name);
  }
  return Error::success();
}

// Without it, the linker ends the process at its first error.
struct Quiet : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

} // namespace

json::Value symbols(const Module &M) {
  json::Array Rows;
  for (const GlobalValue &Global : M.global_values()) {
    if (Global.isDeclaration())
      continue;
    auto *F = dyn_cast<Function>(&Global);
    Rows.push_back(json::Object{{"name", Global.getName().str()},
                                {"linkage", linkageOf(Global)},
                                {"is_function", F != nullptr},
                                {"calls", F ? callsOf(*F) : json::Array()},
                                {"last_line", F ? lastLineOf(*F) : 0}});
  }
  return Rows;
}

std::unique_ptr<Module> cutOut(const Function &F) {
  auto Piece = std::make_unique<Module>("", F.getContext());
  Function *Root = extract(F, functionsReachedFrom(F), *Piece);
  for (GlobalObject &Global : Piece->global_objects()) {
    if (Global.isDeclaration() || Global.isInterposable() || Global.hasLocalLinkage())
      continue;
    if (isa<GlobalVariable>(Global)) // two pieces of one file share it
      Global.setLinkage(GlobalValue::WeakODRLinkage);
    else
      Global.setLinkage(&Global == Root ? GlobalValue::ExternalLinkage
                                        : GlobalValue::InternalLinkage);
  }
  // What a file's flags mean for its functions is in their instructions by now.
  if (NamedMDNode *Flags = Piece->getModuleFlagsMetadata())
    Flags->clearOperands();
  Piece->addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  for (DICompileUnit *Unit : F.getParent()->debug_compile_units())
    Piece->getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);
  return Piece;
}

bool hasPrivateState(const Module &Piece) {
  return any_of(Piece.globals(), [](auto &V) { return V.hasLocalLinkage() && !V.isConstant(); });
}

std::string fingerprint(const Module &Piece) {
  std::unique_ptr<Module> Bare = CloneModule(Piece);
  StripDebugInfo(*Bare);
  for (GlobalObject &Global : Bare->global_objects()) {
    if (Global.hasLocalLinkage()) {
      Global.setName("");
    } else {
      Global.setVisibility(GlobalValue::DefaultVisibility);
      Global.setDSOLocal(false);
    }
    if (auto *F = dyn_cast<Function>(&Global))
      for (StringRef Key : {"target-cpu", "target-features", "tune-cpu", "frame-pointer"})
        F->removeFnAttr(Key);
  }
  std::string Text;
  raw_string_ostream(Text) << *Bare;
  return Text;
}

Error link(Function &Caller, std::vector<std::unique_ptr<Module>> Callees) {
  Module &Whole = *Caller.getParent();
  Whole.getContext().setDiagnosticHandler(std::make_unique<Quiet>());
  std::string Symbol = Caller.getName().str();
  std::vector<std::string> Followed;
  for (std::unique_ptr<Module> &Piece : Callees) {
    for (const Function &F : *Piece)
      if (!F.isDeclaration() && F.hasExternalLinkage())
        Followed.push_back(F.getName().str());
    if (Piece->getTargetTriple() != Whole.getTargetTriple())
      return createStringError("the files are compiled for different targets");
    if (const Function *Namesake = Piece->getFunction(Symbol);
        Namesake && !Namesake->hasLocalLinkage())
      return createStringError("another file calls or defines " + Symbol);
    if (Linker::linkModules(Whole, std::move(Piece)))
      return createStringError("the files cannot be linked together");
  }
  for (const std::string &Name : Followed)
    if (Error Mismatch = checkCalls(*Whole.getFunction(Name)))
      return Mismatch;
  return checkNames(Whole);
}

} // namespace konrul
