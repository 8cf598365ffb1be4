#include "codegen/llvm/line_table.h"

#include <llvm/IR/Module.h>

namespace tenon::codegen {

LineTable::LineTable(llvm::Module& module, const SourceLines& lines)
    : lines_(lines), builder_(module) {
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  module.addModuleFlag(llvm::Module::Max, "Dwarf Version", 4);  // every tool reads it
}

// With no folder, so that the bytes do not depend on where they were compiled.
llvm::DIFile* LineTable::file(std::string_view path) { return builder_.createFile(path, ""); }

void LineTable::add_function(llvm::Function& function, const Location& location) {
  const SourceLine place = lines_.find(location);
  llvm::DIFile* source = file(place.path);
  if (unit_ == nullptr) {
    // With line tables only, LLVM would leave out the functions, and gdb then ignores their lines.
    unit_ =
        builder_.createCompileUnit(llvm::dwarf::DW_LANG_C99, source, "tenon",
                                   /*isOptimized=*/true, "", 0, "", llvm::DICompileUnit::FullDebug,
                                   0, false, false, llvm::DICompileUnit::DebugNameTableKind::None);
  }
  function.setSubprogram(builder_.createFunction(
      unit_, function.getName(), "", source, place.line,
      builder_.createSubroutineType(builder_.getOrCreateTypeArray({})), place.line,
      llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
}

llvm::DebugLoc LineTable::at(const llvm::Function& function, const Location& location) {
  const SourceLine place = lines_.find(location);
  llvm::DILocalScope* scope = function.getSubprogram();
  if (scope->getFilename() != llvm::StringRef(place.path)) {
    scope = builder_.createLexicalBlockFile(scope, file(place.path));
  }
  return llvm::DILocation::get(function.getContext(), place.line, /*Column=*/0, scope);
}

}  // namespace tenon::codegen
