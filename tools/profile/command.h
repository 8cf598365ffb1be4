#pragma once

#include "tools/cli/command_line.h"

namespace tenon::tools {

Command profile_command();

}  // namespace tenon::tools
