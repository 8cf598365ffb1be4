#include "tools/cli/command_line.h"
#include "tools/runner/commands.h"

int main(int argc, char** argv) {
  using namespace tenon::tools;
  const Compiler* none = nullptr;
  return run_tool(
      {.name = "tenon-run",
       .summary = "Runs the modules that `tenon compile` makes.",
       .commands = {run_command(none), bench_command(none), inspect_command(none), pack_command()}},
      argc, argv);
}
