#include "runtime/loader/code.h"

#include <algorithm>

#include "runtime/loader/elf_image.h"
#include "runtime/loader/imports.h"
#include "runtime/loader/module_file.h"
#include "runtime/loader/validate.h"
#include "runtime/os/address_sanitizer.h"
#include "runtime/os/cpu.h"
#include "runtime/portable/interpreter.h"

namespace tenon::runtime {
namespace {

using schema::CodeFormat;

std::span<const std::byte> code_of(const schema::Variant& variant) {
  return std::as_bytes(std::span(variant.code()->data(), variant.code()->size()));
}

bool is_sanitized(const schema::Variant& variant) {
  return variant.sanitizer() != schema::Sanitizer::None;
}

bool takes_embedded_loader(const schema::Variant& variant, const CodeOptions& options) {
  return variant.format() == CodeFormat::Elf && options.loader == TENON_LOADER_EMBEDDED &&
         !is_sanitized(variant);
}

Text missing_features(const schema::Variant& variant, const IsaCap& cap) {
  Text absent;
  Text capped;
  for (const flatbuffers::String* feature : *variant.features()) {
    if (!cpu_has_feature(feature->c_str())) {
      absent.add_item(feature->c_str());
    } else if (!cap.allows(feature->c_str())) {
      capped.add_item(feature->c_str());
    }
  }
  if (capped.view().empty()) return absent;
  if (!absent.view().empty()) absent << ", which the CPU lacks, and ";
  return Text("{}{}, which {} rules out", absent, capped, cap.origin());
}

}  // namespace

Text missing_for(const schema::Variant& variant, const CodeOptions& options) {
  if (variant.format() < CodeFormat::MIN || variant.format() > CodeFormat::MAX ||
      variant.sanitizer() < schema::Sanitizer::MIN ||
      variant.sanitizer() > schema::Sanitizer::MAX) {
    return Text("a newer runtime");
  }
  if (variant.format() != CodeFormat::Bytecode) {
    const std::string_view architecture = variant.architecture()->c_str();
    if (architecture != cpu_architecture()) return Text("an {} processor", architecture);
    if (!options.cap.allows_native_code()) {
      return Text("native code, which {} rules out", options.cap.origin());
    }
  }
  const Text features = missing_features(variant, options.cap);
  if (features.view().empty() && takes_embedded_loader(variant, options) && !can_make_code()) {
    return Text(
        "executable memory, which this system denies (code from `tenon compile --emit object` "
        "needs none)");
  }
  return features;
}

uint64_t reserved_scratch_bytes(const schema::Variant& variant) {
  return variant.format() == CodeFormat::Bytecode ? portable::frames_bytes(code_of(variant)) : 0;
}

Status Code::load(const schema::Variant& variant, size_t symbol_count, const CodeOptions& options) {
  variant_ = &variant;
  TENON_TRY(resolve_imports());
  TENON_TRY(host_calls_.resolve(variant));
  if (variant.format() == CodeFormat::Bytecode) return check_bytecode(symbol_count);
  TENON_TRY(heap_.allocate(variant.entry_addresses()->size(), entries_));
  if (variant.format() == CodeFormat::Linked) return find_linked(options.linked);
  return takes_embedded_loader(variant, options) ? load_embedded() : load_with_system();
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

Status Code::load_embedded() {
  TENON_TRY(load_elf_image(code_of(*variant_), embedded_));
  return find_entries(embedded_.bytes());
}

Status Code::load_with_system() {
  if (is_sanitized(*variant_) && !has_address_sanitizer()) {
    return error(TENON_UNSUPPORTED,
                 "the code was compiled with --sanitize address, and this process has no "
                 "AddressSanitizer; link the program with -fsanitize=address, or run it with "
                 "LD_PRELOAD=$(cc -print-file-name=libasan.so)");
  }
  const std::span<const std::byte> image = code_of(*variant_);
  uint64_t end = 0;
  TENON_TRY(measure_elf_image(image, end));
  TENON_TRY(library_.open(image, checksum(image), is_sanitized(*variant_)));
  return find_entries({library_.base(), end});
}

Status Code::find_entries(std::span<std::byte> image) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const uint64_t address = variant_->entry_addresses()->Get(i);
    if (address >= image.size()) return damaged("a function lies outside the code");
    entries_[i] = reinterpret_cast<abi::Kernel>(&image[address]);
  }
  return {};
}

}  // namespace tenon::runtime
