#include "codegen/llvm/linked_module.h"

#include <llvm/IR/Constants.h>

#include "codegen/identifier.h"

namespace tenon::codegen {
namespace {

// The runtime reads weights where they lie, and expects each to start a cache line.
constexpr llvm::Align kFileAlignment = llvm::Align::Constant<64>();

llvm::GlobalVariable* define(llvm::Module& module, const std::string& name, llvm::Constant* value,
                             llvm::GlobalValue::LinkageTypes linkage) {
  return new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true, linkage, value,
                                  name);
}

}  // namespace

void seal_variant(llvm::Module& module, const std::string& variant) {
  for (llvm::Function& function : module) {
    if (function.isIntrinsic() || function.getName().contains('.')) continue;
    function.setLinkage(llvm::Function::InternalLinkage);
    function.setName(function.getName().str() + "." + to_identifier(variant));
  }
}

void define_linked_module(llvm::Module& module, const std::string& symbol, std::string_view file,
                          std::span<llvm::Constant* const> entries) {
  llvm::LLVMContext& context = module.getContext();
  llvm::GlobalVariable* bytes =
      define(module, symbol + ".file", llvm::ConstantDataArray::getString(context, file, false),
             llvm::GlobalValue::InternalLinkage);
  bytes->setAlignment(kFileAlignment);
  llvm::Constant* addresses = llvm::ConstantArray::get(
      llvm::ArrayType::get(bytes->getType(), entries.size()), {entries.data(), entries.size()});
  llvm::GlobalVariable* table =
      define(module, symbol + ".entries", addresses, llvm::GlobalValue::InternalLinkage);

  const auto size = [&](size_t n) { return llvm::ConstantInt::get(context, llvm::APInt(64, n)); };
  define(module, symbol,
         llvm::ConstantStruct::getAnon({bytes, size(file.size()), table, size(entries.size())}),
         llvm::GlobalValue::ExternalLinkage);
}

}  // namespace tenon::codegen
