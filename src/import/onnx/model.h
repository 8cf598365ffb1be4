// Imports an ONNX model as one entry of a module.
#pragma once

#include "import/onnx/translator.h"
#include "tenon/compiler.h"

namespace tenon::onnx {

void import_model(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                  const std::map<std::string, int64_t>& dims,
                  const std::vector<ExampleCall>& examples, graph::Module& module);

}  // namespace tenon::onnx
