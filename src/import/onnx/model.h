// Imports an ONNX model as one function of a module, with a specialization for each example that
// needs one. Each set of defaults that examples override gets a function of its own, "main+a+b".
#pragma once

#include "import/onnx/translator.h"
#include "tenon/compiler.h"

namespace tenon::onnx {

void import_model(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                  const std::map<std::string, int64_t>& dims,
                  const std::vector<ExampleCall>& examples, graph::Module& module);

}  // namespace tenon::onnx
