#include "import/import.h"

#include <algorithm>
#include <unordered_set>

#include "import/aten/detach.h"
#include "import/aten/exported/table.h"
#include "import/aten/ops/table.h"
#include "import/aten/program.h"
#include "import/mlir/reader.h"
#include "import/onnx/detach.h"
#include "import/onnx/model.h"
#include "import/onnx/ops/table.h"
#include "import/stablehlo/entry/entry.h"
#include "import/stablehlo/entry/state.h"
#include "import/stablehlo/translator.h"
#include "import/test_case.h"
#include "runtime/abi/file_kinds.h"

namespace tenon {
namespace {

using stablehlo::Program;
using stablehlo::symbol_name;
using Functions = std::vector<const mlir::Operation*>;

Functions public_functions(const Program& program) {
  Functions found = program.functions();
  std::erase_if(found, [](auto* function) { return !stablehlo::is_public(*function); });
  std::ranges::sort(found, {}, [](auto* function) {
    return std::pair(function->location.offset, std::string_view(symbol_name(*function)));
  });
  return found;
}

Functions entry_functions(const Program& program, bool only_main, const Location& location) {
  Functions found = public_functions(program);
  if (found.empty()) fail(location, "the program has no public function to run");
  if (!only_main || found.size() == 1) return found;
  const size_t count = found.size();
  std::erase_if(found, [](auto* function) { return symbol_name(*function) != "main"; });
  if (found.empty()) fail(location, "the program has {} public functions, but no @main", count);
  return found;
}

// Importing checks what the entries reach. This checks the rest.
void verify_unimported(const Program& program, const graph::Module& module, size_t first) {
  std::unordered_set<std::string_view> imported;
  for (size_t i = first; i < module.functions.size(); ++i) {
    imported.insert(module.functions[i].name);
  }
  for (const mlir::Operation* function : program.functions()) {
    if (imported.contains(symbol_name(*function))) continue;
    stablehlo::Translator::verify(program, *function);
  }
}

void verify_all(const Program& program) {
  stablehlo::verify_globals(program);
  verify_unimported(program, {}, 0);
}

void require_new_name(const graph::Module& module, const std::string& name,
                      const Location& location) {
  if (std::ranges::count(module.entries, name, &graph::Entry::name) == 0) return;
  fail(location, "two programs define the function {}; name each as NAME=FILE", name);
}

bool is_of_pytorch(std::string_view start) {
  return aten::is_archive(start) || aten::syntax::is_program(start);
}

// An archive that gets here still has its weights, and they become constants.
void import_pytorch(SourceFile& source, const std::string& name, graph::Module& into) try {
  const aten::OpTable& ops =
      aten::syntax::is_bare_graph(source.contents) ? aten::op_table() : aten::exported_op_table();
  if (aten::is_archive(source.contents))
    source.contents = aten::detach_weights(aten::Archive(source.contents).files(), ops);
  aten::import_program(source, ops, name, into);
} catch (const Error& error) {
  if (error.has_location()) throw;
  throw Error(error.message(), {&source});
}

// A model of ONNX or PyTorch is one function.
void import_model(SourceFile& source, const std::string& name, graph::Module& into,
                  const ExpectedCalls& expected = {}) {
  source.is_text = false;
  require_new_name(into, name, {&source});
  if (is_of_pytorch(source.contents)) return import_pytorch(source, name, into);
  onnx::import_model(source, onnx::op_table(), name, expected.dims, expected.examples, into);
  onnx::declare_unused_weights(source, into);
}

}  // namespace

bool is_model(std::string_view start) {
  return is_of_pytorch(start) || onnx::syntax::is_model(start);
}

void refuse_other_kinds(const std::string& name, std::string_view start) {
  if (aten::syntax::is_program(start)) return;
  const format::FileKind kind = format::kind_of_file(start);
  if (format::is_surely_no_program(kind))
    fail({}, "{}: expected a program, found {}", name, kind.description);
}

void import_program(const std::shared_ptr<SourceFile>& source, const std::string& function_name,
                    graph::Module& into, const ExpectedCalls& expected) {
  refuse_other_kinds(source->name, source->contents);
  if (is_model(source->contents)) {
    into.sources.push_back(source);
    return import_model(*source, function_name.empty() ? "main" : function_name, into, expected);
  }
  const mlir::Module syntax = mlir::read(*source);
  const Program program(syntax, into.call_targets);
  stablehlo::verify_globals(program);
  if (program.ranks() > 1 && into.ranks > 1 && program.ranks() != into.ranks) {
    fail({source.get()}, "this program is for {} ranks, and an earlier one for {}", program.ranks(),
         into.ranks);
  }
  if (!program.ranks_share_memory()) into.ranks = std::max(into.ranks, program.ranks());
  into.sources.push_back(source);
  const size_t first_function = into.functions.size();
  const std::vector<int> globals = stablehlo::import_globals(program, into);
  for (const mlir::Operation* function :
       entry_functions(program, !function_name.empty(), {source.get()})) {
    const std::string& name = function_name.empty() ? symbol_name(*function) : function_name;
    require_new_name(into, name, function->location);
    stablehlo::import_entry(program, *function, name, globals, into);
  }
  verify_unimported(program, into, first_function);
}

std::vector<Error> verify_program(SourceFile& source) {
  std::vector<Error> errors;
  if (is_model(source.contents)) {
    try {
      graph::Module module;
      import_model(source, "main", module);
    } catch (const Error& error) {
      errors.push_back(error);
    }
    return errors;
  }
  for (const mlir::Part part : mlir::split(source)) {
    try {
      const mlir::Module syntax = mlir::read(source, part);
      verify_all(Program(syntax));
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  return errors;
}

std::vector<TestCase> import_test_cases(const std::shared_ptr<SourceFile>& source,
                                        mlir::Part part) {
  const mlir::Module syntax = mlir::read(*source, part);
  const Program program(syntax);
  verify_all(program);
  std::vector<TestCase> cases;
  for (const mlir::Operation* function : public_functions(program)) {
    if (!function->regions[0].arguments.empty()) continue;
    auto& [module, expectations] = cases.emplace_back();
    module.sources.push_back(source);
    stablehlo::import_entry(program, *function, symbol_name(*function),
                            stablehlo::import_globals(program, module), module, &expectations);
  }
  return cases;
}

}  // namespace tenon
