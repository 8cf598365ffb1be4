// Reads programs into the graph IR. An Error is located at the op that is at fault.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tenon/compiler.h"

namespace tenon {

// Whether it is of ONNX or PyTorch, and not of MLIR.
bool is_model(std::string_view start);

// Fails if the first bytes of a file show that it is no program, and says what it is.
void refuse_other_kinds(const std::string& name, std::string_view start);

// The calls that a program is compiled for, if not all. Only ONNX's importer takes notice.
struct ExpectedCalls {
  std::map<std::string, int64_t> dims;
  std::vector<ExampleCall> examples;
};

// Appends a program's functions, entries and globals to `into`, so that programs can share a
// module. With no `function_name`, each public function is an entry under its own name. With one,
// the main (or only public) function is the only entry, and takes that name.
void import_program(const std::shared_ptr<SourceFile>& source, const std::string& function_name,
                    graph::Module& into, const ExpectedCalls& expected = {});

// Checks the constraints of every op, and returns the first fault in each part of the file. It
// needs no entry function, and accepts valid ops whose shapes cannot be worked out.
std::vector<Error> verify_program(SourceFile& source);

}  // namespace tenon
