#include "codegen/llvm/llvm_backend.h"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>
#include <shared_mutex>

#include "codegen/llvm/emit_function.h"
#include "codegen/llvm/line_table.h"
#include "codegen/llvm/linked_module.h"
#include "codegen/llvm/linker.h"
#include "codegen/llvm/machine.h"
#include "support/cancellation.h"
#include "support/own_image.h"
#include "support/parallel.h"

namespace tenon::codegen {
namespace {

// Modules compile side by side, but a link has LLVM to itself.
std::shared_mutex llvm_mutex;

// One LLVM module, from empty to translated.
class Translation {
 public:
  Translation(const Target& target, Machine::Format format, const SourceLines& lines,
              bool optimize = true)
      : machine_(target, format, optimize), line_table_(module_, lines) {
    context_.setDiscardValueNames(true);
    machine_.prepare(module_);
  }

  llvm::Module& module() { return module_; }

  void add(const Compilation& compilation, const Unit& unit) {
    for (const loops::FunctionId id : unit.functions) {
      stop_if_cancelled();
      llvm::Function& function = emit_function(compilation, id, module_, line_table_);
      if (unit.optimize) continue;
      function.addFnAttr(llvm::Attribute::OptimizeNone);
      function.addFnAttr(llvm::Attribute::NoInline);
    }
  }

  void add_all(const Compilation& compilation) {
    for (const Unit& unit : compilation.partition.units) add(compilation, unit);
  }

  std::string finish(Machine::Output output) {
    line_table_.finish();
    return machine_.compile(module_, output);
  }

 private:
  std::shared_lock<std::shared_mutex> lock_{llvm_mutex};
  Machine machine_;
  llvm::LLVMContext context_;
  llvm::Module module_{"tenon", context_};
  LineTable line_table_;
};

Compilation plan(const loops::Program& program, const Target& target) {
  return {program, target, partition(program), Externals(program)};
}

// As one module, so that the text is a file which LLVM's tools accept.
std::string compile_to_text(const loops::Program& program, const Target& target,
                            Machine::Output output) {
  const SourceLines lines(target.debug_info);
  Translation translation(target, Machine::Image, lines);
  translation.add_all(plan(program, target));
  return translation.finish(output);
}

}  // namespace

Image compile_native(const loops::Program& program, const Target& target) {
  Compilation compilation = plan(program, target);
  std::vector<Unit>& units = compilation.partition.units;
  if (units.empty()) units.emplace_back();  // the linker wants an input

  // Our passes, LLVM and the linker then take turns in memory. A small program would notice the
  // wait.
  constexpr size_t kManyFunctions = 16;
  const bool is_large = program.functions.size() >= kManyFunctions;
  if (is_large) unmap_own_code();
  const SourceLines lines(target.debug_info);
  std::vector<std::string> objects(units.size());
  parallel_for(units.size(), [&](size_t i) {
    Translation translation(target, Machine::Image, lines, units[i].optimize);
    translation.add(compilation, units[i]);
    objects[i] = translation.finish(Machine::Object);
  });

  if (is_large) unmap_own_code();
  Image image = compilation.externals.empty_image();
  {
    const std::scoped_lock lock(llvm_mutex);
    image.code = link_image(objects, target);
  }
  std::vector<std::string> entries;
  for (loops::FunctionId id : program.entries) entries.push_back(symbol_name(program, id));
  image.entry_addresses = exported_addresses(image.code, entries);
  return image;
}

std::string emit_llvm(const loops::Program& program, const Target& target) {
  return compile_to_text(program, target, Machine::LlvmIr);
}

std::string emit_assembly(const loops::Program& program, const Target& target) {
  return compile_to_text(program, target, Machine::Assembly);
}

// As one module, since no linker at hand joins Mach-O objects into an object.
std::string compile_object(const Target& platform, std::span<const LinkedVariant> variants,
                           const std::string& symbol,
                           const std::function<std::string()>& write_file) {
  const SourceLines lines(platform.debug_info);
  Translation translation(platform, Machine::Platform, lines);
  llvm::Module& module = translation.module();
  std::vector<llvm::Constant*> entries;
  for (const auto& [program, target, image] : variants) {
    const Compilation compilation = plan(program, target);
    translation.add_all(compilation);
    image = compilation.externals.empty_image();
    for (const loops::FunctionId id : program.entries) {
      image.entry_addresses.push_back(entries.size());
      entries.push_back(module.getFunction(symbol_name(program, id)));
    }
    seal_variant(module, target.name);
  }
  define_linked_module(module, symbol, write_file(), entries);
  return translation.finish(Machine::Object);
}

std::string host_tune_cpu() {
  // Under a hypervisor, asking the processor is slow.
  static const std::string name = llvm::sys::getHostCPUName().str();
  return name;
}

}  // namespace tenon::codegen
