// A PyTorch program as an entry of a module.
#pragma once

#include <set>

#include "import/aten/translator.h"

namespace tenon::aten {

void import_program(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                    graph::Module& module);

// What a trial import finds.
struct Survey {
  std::vector<Lack> lacks;        // the nodes that keep the program from being imported
  std::set<std::string> updated;  // the parameters and buffers that it changes
};
Survey survey(const syntax::Program& program, const OpTable& ops);

}  // namespace tenon::aten
