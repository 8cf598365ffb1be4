// Imports an ONNX model as one entry of a module.
#pragma once

#include "import/onnx/translator.h"

namespace tenon::onnx {

void import_model(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                  graph::Module& module);

}  // namespace tenon::onnx
