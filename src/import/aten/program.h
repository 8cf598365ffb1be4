// A PyTorch program as an entry of a module.
#pragma once

#include "import/aten/translator.h"

namespace tenon::aten {

void import_program(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                    graph::Module& module);

// The nodes that keep the program from being imported.
std::vector<Lack> find_lacks(SourceFile& file, const OpTable& ops);

}  // namespace tenon::aten
