// The commands that both programs have. With a null compiler they take only modules.
#pragma once

#include "tools/cli/command_line.h"

namespace tenon::tools {

class Compiler;

Command run_command(const Compiler* compiler);
Command bench_command(const Compiler* compiler);
Command inspect_command(const Compiler* compiler);
Command pack_command();

}  // namespace tenon::tools
