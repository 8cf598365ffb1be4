// The text of the graph IR. Each refusal has a location, and what is read has to be valid, and to
// print as text that reads back the same.
#include "graph/verifier.h"
#include "tests/fuzz/graph_text.h"
#include "tests/fuzz/target.h"

void tenon::fuzz(std::string_view input) {
  graph::Module module;
  try {
    module = graph::parse(input);
  } catch (const Error& error) {
    TENON_ASSERT(error.has_location());
    return;
  }
  graph::verify(module);
  require_text_reads_back(module);
}
