#include "Canonicalize.h"

#include "DebugInfo.h"
#include "Extract.h"
#include "Vectors.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace konrul {
namespace {

// Inlining stops at this size, and the calls that remain get the function refused.
constexpr unsigned MaxInstructions = 100000;

using Functions = SmallPtrSet<const Function *, 8>;

Function *inlinable(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  bool Known = Callee && !Callee->isDeclaration() && !Callee->isInterposable();
  return Known && !Callee->isVarArg() && !reportsError(*Callee) ? Callee : nullptr;
}

Functions calleesOf(const Function &Root) {
  Functions Found;
  for (SmallVector<const Function *> Work{&Root}; !Work.empty();)
    for (const Instruction &I : instructions(*Work.pop_back_val()))
      if (Function *Callee = inlinable(I); Callee && Found.insert(Callee).second)
        Work.push_back(Callee);
  return Found;
}

void inlineCalls(Function &F) {
  Functions Recursive;
  for (const Function *Callee : calleesOf(F))
    if (calleesOf(*Callee).contains(Callee))
      Recursive.insert(Callee);
  SmallVector<CallBase *> Work;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      Work.push_back(Call);
  for (unsigned Size = 0; !Work.empty() && Size < MaxInstructions;) {
    CallBase *Call = Work.pop_back_val();
    Function *Callee = inlinable(*Call);
    if (!Callee || Recursive.contains(Callee))
      continue;
    Size += Callee->getInstructionCount();
    InlineFunctionInfo Info;
    InlineFunction(*Call, Info, false, nullptr, /*InsertLifetime=*/false);
    append_range(Work, Info.InlinedCallSites);
  }
}

// Builds the vector in a local variable. The function then passes both its ends to
// `konrul.result`, for the summary to see, and returns its start.
void returnElements(Function &F, Argument &Slot) {
  IRBuilder<> Builder(&*F.getEntryBlock().getFirstInsertionPt());
  Type *Pointer = Builder.getPtrTy();
  Value *Vector = Builder.CreateAlloca(ArrayType::get(Pointer, 3));
  Slot.replaceAllUsesWith(Vector);
  auto Marker =
      F.getParent()->getOrInsertFunction("konrul.result", Builder.getVoidTy(), Pointer, Pointer);
  for (BasicBlock &Block : F)
    if (auto *Return = dyn_cast<ReturnInst>(Block.getTerminator())) {
      Builder.SetInsertPoint(Return);
      Value *Start = Builder.CreateLoad(Pointer, Vector);
      Value *End = Builder.CreateLoad(Pointer, Builder.CreateConstGEP1_32(Pointer, Vector, 1));
      Builder.CreateCall(Marker, {Start, End});
      Builder.CreateRet(Start);
      Return->eraseFromParent();
    }
}

constexpr StringRef RecordAttribute = "konrul-record";

// The struct or complex number that it returns, if each return takes that from memory.
const DIType *recordOf(const Function &F) {
  DITypeRefArray Signature =
      F.getSubprogram() ? F.getSubprogram()->getType()->getTypeArray() : nullptr;
  const DIType *Type = Signature.size() ? bare(Signature[0]) : nullptr;
  bool Plain = isAggregate(Type) && !elementOf(Type, "span") && !elementOf(Type, "array") &&
               Type->getTag() != dwarf::DW_TAG_array_type;
  bool FromMemory =
      F.hasStructRetAttr() || all_of(instructions(F), [](const Instruction &I) {
        return !isa<ReturnInst>(I) || (I.getNumOperands() && isa<LoadInst>(I.getOperand(0)));
      });
  return Plain && FromMemory ? Type : nullptr;
}

void copyMember(IRBuilder<> &Builder, Value *To, Value *From, uint64_t Offset,
                const DIType *Member) {
  auto *Basic = dyn_cast<DIBasicType>(Member);
  unsigned Encoding = Basic ? Basic->getEncoding() : 0;
  unsigned Parts = Encoding == dwarf::DW_ATE_complex_float ? 2 : 1;
  uint64_t Bytes = Member->getSizeInBits() / 8 / Parts;
  for (unsigned Part = 0; Part < Parts; ++Part, Offset += Bytes) {
    auto At = [&](Value *Base) {
      return Builder.CreateConstGEP1_64(Builder.getInt8Ty(), Base, Offset);
    };
    if (!Basic || Bytes > 8) {
      Builder.CreateMemCpy(At(To), Align(), At(From), Align(), Bytes);
      continue;
    }
    Type *Real = Bytes == 4 ? Builder.getFloatTy() : Builder.getDoubleTy();
    bool IsReal = Bytes >= 4 && (Parts == 2 || Encoding == dwarf::DW_ATE_float);
    Type *Number = IsReal ? Real : Builder.getIntNTy(8 * Bytes);
    Builder.CreateAlignedStore(Builder.CreateAlignedLoad(Number, At(From), Align()), At(To),
                               Align());
  }
}

// Builds the record in a local variable, and copies it to the last argument member by member.
void returnMembers(Function &F, const DIType *Record, Argument *Slot) {
  IRBuilder<> Builder(&*F.getEntryBlock().getFirstInsertionPt());
  Value *Local = nullptr;
  if (Slot)
    Slot->replaceAllUsesWith(Local = Builder.CreateAlloca(Slot->getParamStructRetType()));
  for (BasicBlock &Block : F)
    if (auto *Return = dyn_cast<ReturnInst>(Block.getTerminator())) {
      auto *Packed = cast_or_null<LoadInst>(Return->getReturnValue());
      Builder.SetInsertPoint(Packed ? cast<Instruction>(Packed) : Return);
      forEachMember(Record, [&](uint64_t Offset, const DIType *Member) {
        copyMember(Builder, F.getArg(F.arg_size() - 1),
                   Packed ? Packed->getPointerOperand() : Local, Offset, Member);
      });
      IRBuilder<>(Return).CreateRetVoid();
      Return->eraseFromParent();
      if (Packed && Packed->use_empty())
        Packed->eraseFromParent();
    }
  F.addFnAttr(RecordAttribute);
}

// Undoes the ABI. Each parameter's stack slot is filled again, at the point where its debug record
// says that it is ready, from an argument of its own.
Function *passAggregatesByPointer(Function &F) {
  auto Parameters = parametersOf(F);
  bool ReturnsVector = F.hasStructRetAttr() && F.getSubprogram() &&
                       elementOf(F.getSubprogram()->getType()->getTypeArray()[0], "vector");
  const DIType *Record = ReturnsVector ? nullptr : recordOf(F);
  if (!ReturnsVector && !Record &&
      none_of(Parameters, [](auto *P) { return P && isAggregate(P->getType()); }))
    return &F;
  SmallVector<DbgVariableRecord *> Slots(Parameters.size());
  for (Instruction &I : F.getEntryBlock())
    for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
      if (Record.isDbgDeclare() && is_contained(Parameters, Record.getVariable()))
        Slots[Record.getVariable()->getArg() - 1] = &Record;
  if (is_contained(Slots, nullptr) || (F.hasStructRetAttr() && !ReturnsVector && !Record))
    return &F;

  IRBuilder<> Builder(F.getContext());
  SmallVector<Type *> Types;
  for (DbgVariableRecord *Slot : Slots) {
    auto *Local = dyn_cast<AllocaInst>(Slot->getAddress());
    bool Direct = Local && !isAggregate(Slot->getVariable()->getType());
    Types.push_back(Direct ? Local->getAllocatedType() : Builder.getPtrTy());
  }
  Type *Result = ReturnsVector ? Builder.getPtrTy() : F.getReturnType();
  if (Record) {
    Types.push_back(Builder.getPtrTy());
    Result = Builder.getVoidTy();
  }
  auto *Plain =
      Function::Create(FunctionType::get(Result, Types, false), F.getLinkage(), "", F.getParent());
  Plain->takeName(&F);
  Plain->setSubprogram(F.getSubprogram());
  Plain->splice(Plain->end(), &F);
  for (auto [Slot, Arg] : zip(Slots, Plain->args())) {
    Value *Address = Slot->getAddress();
    const DIType *Declared = Slot->getVariable()->getType();
    Builder.SetInsertPoint(Slot->getMarker()->MarkedInstr);
    if (isa<Argument>(Address) && !isAggregate(Declared)) {
      Address->replaceAllUsesWith(&Arg);
      continue;
    }
    if (isa<Argument>(Address)) {
      Value *Copy = Builder.CreateAlloca(
          ArrayType::get(Builder.getInt8Ty(), bare(Declared)->getSizeInBits() / 8));
      Address->replaceAllUsesWith(Copy);
      Address = Copy;
    }
    // An object that is passed by reference is used through its argument, and not its slot.
    for (User *Use : Address->users())
      if (auto *Store = dyn_cast<StoreInst>(Use);
          Store && Declared && bare(Declared) && bare(Declared)->isTypePassByReference())
        if (auto *Old = dyn_cast<Argument>(Store->getValueOperand()); Old && Old != &Arg)
          Old->replaceAllUsesWith(&Arg);
    if (isAggregate(Declared))
      Builder.CreateMemCpy(Address, Align(), &Arg, Align(), bare(Declared)->getSizeInBits() / 8);
    else
      Builder.CreateStore(&Arg, Address);
    if (isAggregate(Declared))
      Arg.addAttr(Attribute::ReadOnly);
  }
  if (ReturnsVector)
    returnElements(*Plain, *F.getArg(0));
  if (Record)
    returnMembers(*Plain, Record, F.hasStructRetAttr() ? F.getArg(0) : nullptr);
  for (Argument &Old : F.args()) {
    for (User *Use : make_early_inc_range(Old.users()))
      if (auto *Store = dyn_cast<StoreInst>(Use))
        Store->eraseFromParent();
    Old.replaceAllUsesWith(Constant::getNullValue(Old.getType()));
  }
  F.setSubprogram(nullptr);
  F.setLinkage(GlobalValue::ExternalLinkage);
  F.setComdat(nullptr);
  return Plain;
}

bool isOnlyRead(const Value *Address, const Instruction *Except) {
  return all_of(Address->users(), [&](const User *Use) {
    return Use == Except || isa<LoadInst>(Use) ||
           (isa<GetElementPtrInst>(Use) && isOnlyRead(Use, Except));
  });
}

// A struct that is passed by value and never changed can be read where the caller has it.
void readArgumentsInPlace(Function &F) {
  for (Argument &Arg : F.args())
    if (auto *Copy = Arg.hasOneUse() ? dyn_cast<MemCpyInst>(Arg.user_back()) : nullptr)
      if (auto *Local = dyn_cast<AllocaInst>(Copy->getRawDest());
          Local && Arg.hasAttribute(Attribute::ReadOnly) && isOnlyRead(Local, Copy)) {
        Copy->eraseFromParent();
        Local->replaceUsesWithIf(&Arg, [](Use &) { return true; });
      }
}

// SROA leaves copies of those parts of a struct that nothing reads.
void dropUnreadCopies(Function &F) {
  SmallVector<Instruction *> Copies;
  for (Instruction &I : instructions(F))
    if (auto *Copy = dyn_cast<MemCpyInst>(&I); Copy && !Copy->isVolatile())
      if (Copy->getRawDest()->hasOneUse() && isa<AllocaInst>(Copy->getDest()) &&
          Copy->getDest()->hasOneUse())
        Copies.push_back(Copy);
  for (Instruction *Copy : Copies)
    Copy->eraseFromParent();
}

void run(Function &F, Analyses &Managers, StringRef Pipeline) {
  FunctionPassManager Passes;
  if (Error Problem = Managers.Builder.parsePassPipeline(Passes, Pipeline))
    report_fatal_error(std::move(Problem));
  Passes.run(F, Managers.Functions);
}

// The ABI packs a small struct that an inlined call returns into one value.
void unpackResults(Function &F) {
  for (Instruction &I : instructions(F))
    if (auto *Part = dyn_cast<ExtractValueInst>(&I))
      if (Value *Known = FindInsertedValue(Part->getAggregateOperand(), Part->getIndices()))
        Part->replaceAllUsesWith(Known);
}

void splitVectors(Function &F, Analyses &Managers) {
  expandComplexCalls(F);
  unpackResults(F);
  Managers.Functions.clear();
  if (none_of(instructions(F), [](Instruction &I) { return I.getType()->isVectorTy(); }))
    return;
  expandVectorIntrinsics(F);
  restoreLanes(F);
  Managers.Functions.clear();
  run(F, Managers, "adce");
  ScalarizerPass Scalarizer;
  Scalarizer.setScalarizeLoadStore(true);
  Managers.Functions.invalidate(F, Scalarizer.run(F, Managers.Functions));
}

} // namespace

Analyses::Analyses() {
  Builder.registerLoopAnalyses(Loops);
  Builder.registerFunctionAnalyses(Functions);
  Builder.registerCGSCCAnalyses(Components);
  Builder.registerModuleAnalyses(Modules);
  Builder.crossRegisterProxies(Loops, Functions, Components, Modules);
}

Isolated::Isolated(const Function &Original)
    : M(std::make_unique<Module>("", Original.getContext())),
      F(extract(Original, calleesOf(Original), *M)) {
  F->setLinkage(GlobalValue::ExternalLinkage);
  for (Function &Each : *M)
    for (Attribute::AttrKind Kind : {Attribute::OptimizeNone, Attribute::NoInline})
      Each.removeFnAttr(Kind);
  F = passAggregatesByPointer(*F);
  inlineCalls(*F);

  Analyses Managers;
  run(*F, Managers, "lower-invoke,sroa");
  splitVectors(*F, Managers);
  run(*F, Managers, "lower-expect,lower-constant-intrinsics,simplifycfg,sroa");
  readArgumentsInPlace(*F);
  dropUnreadCopies(*F);
  run(*F, Managers, "adce,loop-simplify");
  F->setPersonalityFn(nullptr);
  for (StringRef Key : {"target-cpu", "target-features", "tune-cpu"})
    F->removeFnAttr(Key);
}

void shrink(Function &F, Analyses &Managers) {
  for (Argument &Arg : F.args())
    if (Arg.getType()->isPointerTy())
      Arg.addAttr(Attribute::NoAlias);
  F.addFnAttr("no-builtins"); // a copying loop stays a loop
  F.addFnAttr(Attribute::OptimizeForSize);
  F.addFnAttr(Attribute::MinSize);
  PipelineTuningOptions Tuning;
  Tuning.LoopUnrolling = false;
  Tuning.ForgetAllSCEVInLoopUnroll = false;
  PassBuilder(nullptr, Tuning)
      .buildFunctionSimplificationPipeline(OptimizationLevel::Oz, ThinOrFullLTOPhase::None)
      .run(F, Managers.Functions);
  // -Oz leaves loops unrotated, and Polly models no matrix product in that form.
  F.removeFnAttr(Attribute::MinSize);
  run(F, Managers, "loop(loop-rotate),instsimplify,loop-simplify");
}

bool returnsRecord(const Function &F) { return F.hasFnAttribute(RecordAttribute); }

bool reportsError(const Function &F) {
  bool Jumps = F.getName().contains("longjmp");
  return (F.doesNotReturn() && !Jumps) || F.getName().contains_insensitive("xerbla");
}

} // namespace konrul
