// Translates loop-IR functions to LLVM IR, instruction by instruction.
#pragma once

#include "codegen/externals.h"
#include "codegen/llvm/metering.h"
#include "codegen/llvm/partition.h"
#include "runtime/abi/abi.h"
#include "support/target.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tenon::codegen {

class LineTable;

// What all of a program's units share.
struct Compilation {
  const loops::Program& program;
  const Target& target;
  Partition partition;
  Externals externals;
  Meters meters = choose_meters(program, partition);
  int poll_import = meters.empty() ? -1 : externals.import_service(abi::kPoll);
  int siblings_import =
      externals.has_siblings() ? externals.import_service(abi::kLaunchSiblings) : -1;
  int expect_import =
      externals.has_upcoming_reads() ? externals.import_service(abi::kExpectReads) : -1;
};

// Defines the function as an abi::Kernel, and declares those that it launches.
llvm::Function& emit_function(const Compilation& compilation, loops::FunctionId id,
                              llvm::Module& module, LineTable& lines);

}  // namespace tenon::codegen
