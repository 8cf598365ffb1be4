// A program, as far as the graph IR. What the importer accepts has to be a valid graph, whose
// text reads back.
#include "import/import.h"

#include "graph/verifier.h"
#include "tests/fuzz/graph_text.h"
#include "tests/fuzz/target.h"

void tenon::fuzz(std::string_view input) {
  graph::Module module;
  try {
    import_program(std::make_shared<SourceFile>("input", std::string(input)), "", module);
  } catch (const Error&) {
    return;
  }
  graph::verify(module);
  require_text_reads_back(module);
}
