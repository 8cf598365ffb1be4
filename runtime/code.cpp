#include "runtime/code.h"

#include <algorithm>

#include "runtime/cpu.h"
#include "runtime/elf_image.h"
#include "runtime/imports.h"
#include "runtime/portable/interpreter.h"
#include "runtime/validate.h"

namespace tenon::runtime {
namespace {

using schema::CodeFormat;

std::span<const std::byte> code_of(const schema::Variant& variant) {
  return std::as_bytes(std::span(variant.code()->data(), variant.code()->size()));
}

}  // namespace

Text missing_for(const schema::Variant& variant) {
  if (variant.format() < CodeFormat::MIN || variant.format() > CodeFormat::MAX) {
    return Text("a newer runtime");
  }
  const std::string_view architecture = variant.architecture()->c_str();
  if (variant.format() != CodeFormat::Bytecode && architecture != cpu_architecture()) {
    return Text("an {} processor", architecture);
  }
  Text missing;
  for (const flatbuffers::String* feature : *variant.features()) {
    if (!cpu_has_feature(feature->c_str())) missing.add_item(feature->c_str());
  }
  return missing;
}

uint64_t reserved_scratch_bytes(const schema::Variant& variant) {
  return variant.format() == CodeFormat::Bytecode ? portable::frames_bytes(code_of(variant)) : 0;
}

Status Code::load(const schema::Variant& variant, size_t symbol_count,
                  const tenon_linked_module* linked) {
  variant_ = &variant;
  TENON_TRY(resolve_imports());
  if (variant.format() == CodeFormat::Bytecode) return check_bytecode(symbol_count);
  TENON_TRY(heap_.allocate(variant.entry_addresses()->size(), entries_));
  return variant.format() == CodeFormat::Linked ? find_linked(linked) : load_native();
}

int32_t Code::run(size_t function, const abi::Env& env, void* scratch) const {
  if (variant_->format() == CodeFormat::Bytecode) {
    const uint64_t entry = variant_->entry_addresses()->Get(function);
    return portable::run(code_of(*variant_), entry, &env, scratch);
  }
  return entries_[function](&env, nullptr, 0, 1, scratch);
}

Status Code::resolve_imports() {
  TENON_TRY(heap_.allocate(variant_->imports()->size(), imports_));
  for (size_t i = 0; i < imports_.size(); ++i) {
    const char* name = variant_->imports()->Get(i)->c_str();
    imports_[i] = find_import(name);
    if (imports_[i] != nullptr) continue;
    return error(TENON_UNSUPPORTED, "the module calls '{}', which this runtime does not offer",
                 name);
  }
  return {};
}

Status Code::check_bytecode(size_t symbol_count) const {
  size_t buffers = 0;  // a context has one table, as long as the longest
  for (const schema::Function* function : *variant_->functions()) {
    buffers = std::max<size_t>(buffers, function->buffers()->size());
  }
  const auto& entries = *variant_->entry_addresses();
  const char* fault =
      portable::validate(code_of(*variant_), {entries.data(), entries.size()},
                         {buffers, symbol_count, imports_.size(), variant_->failures()->size()});
  if (fault == portable::kNoMemoryToValidate) return Status::out_of_memory();
  return fault == nullptr ? Status() : damaged(Text("in its portable code, {}", fault).view());
}

Status Code::find_linked(const tenon_linked_module* linked) {
  if (linked == nullptr) {
    return error(TENON_UNSUPPORTED,
                 "the code of variant {} is in the object file that this module came from; link "
                 "that, and call tenon_module_load_linked",
                 variant_->name()->c_str());
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    const uint64_t position = variant_->entry_addresses()->Get(i);
    if (position >= linked->entry_count || linked->entries[position] == nullptr) {
      return damaged("a function is not among the linked ones");
    }
    entries_[i] = reinterpret_cast<abi::Kernel>(linked->entries[position]);
  }
  return {};
}

Status Code::load_native() {
  TENON_TRY(load_elf_image(code_of(*variant_), native_));
  for (size_t i = 0; i < entries_.size(); ++i) {
    const uint64_t address = variant_->entry_addresses()->Get(i);
    if (address >= native_.size()) return damaged("a function lies outside the code");
    entries_[i] = reinterpret_cast<abi::Kernel>(native_.data() + address);
  }
  return {};
}

}  // namespace tenon::runtime
