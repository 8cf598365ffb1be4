#include "tests/harness/executable.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "codegen/llvm/llvm_backend.h"
#include "codegen/portable/portable_backend.h"
#include "lower/math/legalize.h"
#include "runtime/abi/abi.h"
#include "runtime/loader/elf_image.h"
#include "runtime/loader/imports.h"
#include "runtime/os/cpu.h"
#include "runtime/portable/interpreter.h"

namespace tenon::testing {
namespace {

constexpr size_t kScratchBytes = 1 << 16;

const std::vector<Target>& targets() {
  const auto x86 = [](const char* name, int vector_bytes, std::vector<std::string> features) {
    return Target{.name = name,
                  .triple = "x86_64-unknown-linux",
                  .cpu = "x86-64",
                  .features = std::move(features),
                  .vector_bytes = vector_bytes};
  };
  static const std::vector<Target> all = {
      x86("x86-64-v2", 16, {"sse4.2", "popcnt"}),
      x86("x86-64-v3", 32, {"avx", "avx2", "fma", "f16c", "bmi", "bmi2"}),
      x86("x86-64-v4", 64,
          {"avx", "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl"}),
      {"aarch64", Target::AArch64, "aarch64-unknown-linux", "generic"},
  };
  return all;
}

std::shared_ptr<char> map_pages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  TENON_ASSERT(pages != MAP_FAILED);
  return {static_cast<char*>(pages), [bytes](char* start) { munmap(start, bytes); }};
}

// Runs the later half of the tiles first, since no order is promised.
int32_t launch(const abi::Env* env, abi::Kernel kernel, void* const* arguments, int64_t tiles) {
  const int32_t status = kernel(env, arguments, tiles / 2, tiles, env->runtime);
  return status != 0 ? status : kernel(env, arguments, 0, tiles / 2, env->runtime);
}

}  // namespace

Target target_named(const std::string& name) {
  if (name == "portable") return {name, Target::Portable};
  const auto found = std::ranges::find(targets(), name, &Target::name);
  TENON_ASSERT(found != targets().end());
  return *found;
}

std::vector<std::string> native_targets() {
  std::vector<std::string> names;
  for (const Target& target : targets()) names.push_back(target.name);
  return names;
}

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names = {"portable"};
  for (const Target& target : targets()) {
    const auto is_offered = [](const std::string& name) {
      return runtime::cpu_has_feature(name.c_str());
    };
    if (target.triple.starts_with(runtime::cpu_architecture()) &&
        std::ranges::all_of(target.features, is_offered)) {
      names.push_back(target.name);
    }
  }
  return names;
}

loops::Function make_function(const std::vector<Parameter>& parameters,
                              const std::function<void(loops::Builder&)>& body,
                              loops::Buffer::Storage storage) {
  loops::Function function = {.name = "test"};
  loops::Builder builder(function);
  for (uint32_t i = 0; i < parameters.size(); ++i) {
    builder.add_buffer(
        {fmt::format("b{}", i), parameters[i].element, parameters[i].shape, storage, i});
  }
  body(builder);
  return function;
}

loops::Program make_program(std::vector<loops::Function> functions, const Target& target) {
  for (loops::Function& function : functions) lower::legalize(function, target);
  const auto entry = static_cast<loops::FunctionId>(functions.size() - 1);
  return {std::move(functions), {entry}};
}

Executable::Executable(std::vector<loops::Function> functions, const Target& target)
    : is_portable_(target.architecture == Target::Portable) {
  const loops::Program program = make_program(std::move(functions), target);
  image_ =
      is_portable_ ? codegen::compile_portable(program) : codegen::compile_native(program, target);
  const auto code = std::as_bytes(std::span(image_.code));
  if (is_portable_) {
    const char* fault = runtime::portable::validate(
        code, image_.entry_addresses,
        {SIZE_MAX, SIZE_MAX, image_.imports.size(), image_.failures.size()});
    if (fault != nullptr) TENON_BUG("invalid bytecode: {}", fault);
  } else {
    TENON_ASSERT(!runtime::load_elf_image(code, native_).failed());
  }
}

std::string Executable::run(const std::vector<void*>& buffers,
                            const std::vector<int64_t>& sizes) const {
  std::vector<void*> imports;
  for (const std::string& name : image_.imports) imports.push_back(runtime::find_import(name));
  const auto code = std::as_bytes(std::span(image_.code));
  const GuardedBytes scratch(kScratchBytes +
                             (is_portable_ ? runtime::portable::frames_bytes(code) : 0));
  const abi::Env env = {launch, buffers.data(), sizes.data(), imports.data(), scratch.data()};
  const uint64_t entry = image_.entry_addresses[0];
  const int32_t status = is_portable_ ? runtime::portable::run(code, entry, &env, scratch.data())
                                      : reinterpret_cast<abi::Kernel>(native_.data() + entry)(
                                            &env, nullptr, 0, 1, scratch.data());
  return status == 0 ? "" : image_.failures.at(status - 1);
}

GuardedBytes::GuardedBytes(size_t size) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t usable = (size + page - 1) / page * page;
  mapping_ = map_pages(usable + page);
  TENON_ASSERT(mprotect(mapping_.get() + usable, page, PROT_NONE) == 0);
  data_ = reinterpret_cast<uint8_t*>(mapping_.get() + usable - size);
}

}  // namespace tenon::testing
