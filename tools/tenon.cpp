#include "tools/cli/command_line.h"
#include "tools/compiler/commands.h"
#include "tools/compiler/diff.h"
#include "tools/compiler/toolchain.h"
#include "tools/profile/command.h"
#include "tools/runner/commands.h"

int main(int argc, char** argv) {
  using namespace tenon::tools;
  const Toolchain toolchain;
  return run_tool(
      {.name = "tenon",
       .summary = "Compiles tensor programs to native code, and runs them.",
       .commands = {compile_command(), run_command(&toolchain), bench_command(&toolchain),
                    profile_command(), diff_command(), inspect_command(&toolchain), pack_command(),
                    check_command(), verify_command()}},
      argc, argv);
}
