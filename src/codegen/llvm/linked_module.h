// What makes an LLVM module of kernels into an object that a program links with the runtime.
#pragma once

#include <llvm/IR/Module.h>

#include <span>
#include <string>
#include <string_view>

namespace tenon::codegen {

// Makes the functions that are not yet local so, and adds the variant's name to theirs. Another
// variant can then use the same names, and so can another object in the same program.
void seal_variant(llvm::Module& module, const std::string& variant);

// Defines `symbol` as a tenon_linked_module.
void define_linked_module(llvm::Module& module, const std::string& symbol, std::string_view file,
                          std::span<llvm::Constant* const> entries);

}  // namespace tenon::codegen
