// What debug information says of the source: names, C types and positions.
#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/JSON.h"

#include <vector>

namespace konrul {

/// The type without typedefs, qualifiers and enumerations. Null is `void`.
const llvm::DIType *bare(const llvm::DIType *Type);

/// A structure, union or complex number, which the ABI may split into several arguments.
bool isAggregate(const llvm::DIType *Type);

/// Calls `Visit` with the offset in bytes and the type of everything in a struct but nested
/// structs.
void forEachMember(const llvm::DIType *Type,
                   llvm::function_ref<void(uint64_t, const llvm::DIType *)> Visit,
                   uint64_t Offset = 0);

/// The element type of a `std::vector`, `span` or `array` of numbers, whichever `Name` says.
const llvm::DIType *elementOf(const llvm::DIType *Type, llvm::StringRef Name);

/// The source's parameters in order, with null for one that has no record.
std::vector<const llvm::DILocalVariable *> parametersOf(const llvm::Function &F);

/// The path of the parameter, field or global that a value is or is loaded from: `layer.weights`.
std::string pathOf(const llvm::Value *V);

/// `[file, line, column]`, or null.
llvm::json::Value positionOf(const llvm::DILocation *Location);

/// Numbers C types as they are met, so that recursive ones can be written out.
class TypeTable {
public:
  unsigned add(const llvm::DIType *Type);
  llvm::json::Array take() { return std::move(Rows); }

private:
  llvm::json::Object describe(const llvm::DIType *Type);

  llvm::DenseMap<const llvm::DIType *, unsigned> Numbers;
  llvm::json::Array Rows;
};

} // namespace konrul
