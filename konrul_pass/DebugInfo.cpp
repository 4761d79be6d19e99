#include "DebugInfo.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace konrul {
namespace {

bool isPointer(const DIType *Type) {
  return Type->getTag() == dwarf::DW_TAG_pointer_type ||
         Type->getTag() == dwarf::DW_TAG_reference_type;
}

bool isStruct(const DIType *Type) {
  return Type &&
         (Type->getTag() == dwarf::DW_TAG_structure_type ||
          Type->getTag() == dwarf::DW_TAG_class_type || Type->getTag() == dwarf::DW_TAG_union_type);
}

SmallVector<const DIDerivedType *> fieldsOf(const DIType *Struct) {
  SmallVector<const DIDerivedType *> Fields;
  for (const DINode *Node : cast<DICompositeType>(Struct)->getElements())
    if (auto *Field = dyn_cast<DIDerivedType>(Node);
        Field && Field->getTag() == dwarf::DW_TAG_member && !Field->isBitField() &&
        !Field->isStaticMember())
      Fields.push_back(Field);
  // A union goes by its first member. An access that does not suit that one is refused.
  if (Struct->getTag() == dwarf::DW_TAG_union_type && !Fields.empty())
    Fields.truncate(Fields[0]->getSizeInBits() == Struct->getSizeInBits());
  return Fields;
}

struct Path {
  std::string Name;
  const DIType *Type = nullptr;
};

Path trace(const Value *V) {
  if (auto *Arg = dyn_cast<Argument>(V)) {
    auto Parameters = parametersOf(*Arg->getParent());
    if (Arg->getArgNo() < Parameters.size())
      if (auto *Parameter = Parameters[Arg->getArgNo()])
        return {Parameter->getName().str(), bare(Parameter->getType())};
  }
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load)
    return {V->getName().str()};

  APInt Offset(64, 0);
  const Value *Base = Load->getPointerOperand()->stripAndAccumulateConstantOffsets(
      Load->getModule()->getDataLayout(), Offset, true);
  while (auto *Step = dyn_cast<GetElementPtrInst>(Base))
    Base = Step->getPointerOperand();
  Path Found = trace(Base);
  if (Found.Type && isPointer(Found.Type))
    Found.Type = bare(cast<DIDerivedType>(Found.Type)->getBaseType());
  for (uint64_t Bit = Offset.getZExtValue() * 8;
       isStruct(Found.Type) && !elementOf(Found.Type, "span");) {
    auto Fields = fieldsOf(Found.Type);
    auto Field = find_if(reverse(Fields), [&](auto *F) { return F->getOffsetInBits() <= Bit; });
    if (Field == Fields.rend())
      break;
    Bit -= (*Field)->getOffsetInBits();
    Found = {Found.Name + "." + (*Field)->getName().str(), bare((*Field)->getBaseType())};
  }
  return Found;
}

} // namespace

const DIType *bare(const DIType *Type) {
  while (Type && !isPointer(Type)) {
    if (auto *Derived = dyn_cast<DIDerivedType>(Type))
      Type = Derived->getBaseType();
    else if (Type->getTag() == dwarf::DW_TAG_enumeration_type)
      Type = cast<DICompositeType>(Type)->getBaseType();
    else
      break;
  }
  return Type;
}

const DIType *elementOf(const DIType *Type, StringRef Name) {
  auto *Class = dyn_cast_or_null<DICompositeType>(bare(Type));
  if (!Class || Class->getName().split('<').first != Name || !Class->getScope() ||
      Class->getScope()->getName() != "std" || Class->getTemplateParams().empty())
    return nullptr;
  auto *Element = dyn_cast_or_null<DIBasicType>(bare(Class->getTemplateParams()[0]->getType()));
  return Element && Element->getEncoding() != dwarf::DW_ATE_boolean ? Element : nullptr;
}

bool isAggregate(const DIType *Type) {
  Type = bare(Type);
  if (auto *Basic = dyn_cast_or_null<DIBasicType>(Type))
    return Basic->getEncoding() == dwarf::DW_ATE_complex_float;
  return isa_and_nonnull<DICompositeType>(Type) && !Type->isTypePassByReference();
}

void forEachMember(const DIType *Type, function_ref<void(uint64_t, const DIType *)> Visit,
                   uint64_t Offset) {
  if (Type = bare(Type); !isStruct(Type))
    return Visit(Offset, Type);
  for (const DIDerivedType *Field : fieldsOf(Type))
    forEachMember(Field->getBaseType(), Visit, Offset + Field->getOffsetInBits() / 8);
}

std::vector<const DILocalVariable *> parametersOf(const Function &F) {
  std::vector<const DILocalVariable *> Parameters;
  const DISubprogram *Source = F.getSubprogram();
  if (!Source)
    return Parameters;
  auto Note = [&](const DILocalVariable *Variable) {
    if (!Variable || !Variable->isParameter() || Variable->getScope() != Source)
      return;
    Parameters.resize(std::max<size_t>(Parameters.size(), Variable->getArg()));
    Parameters[Variable->getArg() - 1] = Variable;
  };
  for (const DINode *Node : Source->getRetainedNodes())
    Note(dyn_cast<DILocalVariable>(Node));
  for (const Instruction &I : F.getEntryBlock())
    for (const DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
      Note(Record.getVariable());
  return Parameters;
}

std::string pathOf(const Value *V) { return trace(V).Name; }

json::Value positionOf(const DILocation *Location) {
  if (!Location || !Location->getLine())
    return nullptr;
  return json::Array{Location->getFilename().str(), Location->getLine(), Location->getColumn()};
}

unsigned TypeTable::add(const DIType *Type) {
  Type = bare(Type);
  auto [Entry, IsNew] = Numbers.try_emplace(Type, Rows.size());
  unsigned Number = Entry->second;
  if (IsNew) {
    Rows.push_back(nullptr);
    json::Object Row = describe(Type);
    Rows[Number] = std::move(Row);
  }
  return Number;
}

json::Object TypeTable::describe(const DIType *Type) {
  if (!Type)
    return json::Object{{"kind", "void"}};
  json::Object Row{{"kind", "opaque"}, {"size", Type->getSizeInBits() / 8}};
  if (auto *Basic = dyn_cast<DIBasicType>(Type)) {
    Row["kind"] = dwarf::AttributeEncodingString(Basic->getEncoding());
  } else if (isPointer(Type)) {
    Row["kind"] = "pointer";
    Row["of"] = add(cast<DIDerivedType>(Type)->getBaseType());
  } else if (Type->getTag() == dwarf::DW_TAG_array_type) {
    Row["kind"] = "array";
    Row["of"] = add(cast<DICompositeType>(Type)->getBaseType());
  } else if (auto *Element = elementOf(Type, "vector"); Element && Type->getSizeInBits() == 192) {
    Row["kind"] = "vector";
    Row["of"] = add(Element);
  } else if (auto *Element = elementOf(Type, "span"); Element && Type->getSizeInBits() == 128) {
    Row["kind"] = "span";
    Row["of"] = add(Element);
  } else if (auto *Element = elementOf(Type, "array")) {
    Row["kind"] = "array";
    Row["of"] = add(Element);
  } else if (isStruct(Type)) {
    json::Array Fields;
    for (const DIDerivedType *Field : fieldsOf(Type))
      Fields.push_back(json::Array{Field->getName().str(), Field->getOffsetInBits() / 8,
                                   add(Field->getBaseType())});
    if (any_of(cast<DICompositeType>(Type)->getElements(),
               [](const DINode *Node) {
                 auto *Field = dyn_cast<DIDerivedType>(Node);
                 return Field &&
                        (Field->isBitField() || Field->getTag() == dwarf::DW_TAG_inheritance);
               }) ||
        Fields.empty())
      Row["has_others"] = true;
    Row["kind"] = "struct";
    Row["fields"] = std::move(Fields);
  }
  return Row;
}

} // namespace konrul
