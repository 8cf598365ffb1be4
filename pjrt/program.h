// A compiled JAX computation. import/stablehlo/entry/devices.h says how one runs on several
// devices.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"
#include "pjrt/buffer.h"
#include "pjrt/loaded_code.h"
#include "tenon/compiler.h"

namespace tenon::pjrt {

// An argument or a result, as each device has it.
struct Port {
  TypeCode type;  // JAX passes and gets tokens, which a module's function leaves out
  std::vector<int64_t> shape;
  size_t bytes = 0;
  std::optional<graph::Sharding> sharding;
  int memory_kind = 0;
  // The module reads or writes this many pieces: one for each rank if each calls it, and otherwise
  // one for each shard.
  int piece_count = 1;
  std::vector<int> piece_of_rank;
};

class Program {
 public:
  explicit Program(std::string_view stablehlo);

  const std::string& name() const { return source_.file_name; }
  const ProgramSource& source() const { return source_; }
  const std::vector<Port>& arguments() const { return arguments_; }
  const std::vector<Port>& results() const { return results_; }
  int replicas() const { return replicas_; }
  int ranks() const { return ranks_; }

  // Whether each rank calls the main function. Otherwise one call serves them all.
  bool is_called_by_each_rank() const { return is_called_by_each_rank_; }
  LoadedCode& main_code() { return is_called_by_each_rank_ ? *code_for_ranks_ : *code_for_all_; }
  LoadedCode& code_for_ranks() { return code_for_ranks_.value(); }

  // What Python knows the program's callbacks by. It is empty if there are none.
  const std::string& callbacks_key() const { return callbacks_key_; }

 private:
  void read_interface();
  void take_out_callbacks_key();

  ProgramSource source_;
  std::vector<Port> arguments_, results_;
  int replicas_ = 1, ranks_ = 1;
  bool is_called_by_each_rank_ = false;
  std::string callbacks_key_;
  std::optional<LoadedCode> code_for_all_, code_for_ranks_;
};

// What every program is compiled with.
CompileOptions compile_options();

}  // namespace tenon::pjrt
