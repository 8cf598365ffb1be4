// A loop nest of fixed sizes, with a C++ name for everything in it.
#pragma once

#include "kernel/schedule/nest.h"

namespace tenon::kernel::hls {

class Design {
 public:
  Design(const Plan& plan, const HlsOptions& options);

  const Plan& plan;
  const HlsOptions& options;
  Nest nest;
  std::string top;
  std::vector<Allocate> inputs, tables, outputs;

  // A valid identifier like `wish`, which nothing else has.
  std::string claim(const std::string& wish, std::set<std::string>& taken) const;
  const std::string& name(const Array& array) const { return nest.spelling.arrays.at(array.id); }
  std::set<std::string> global_names;

  bool is_stream(const Array& array) const { return plan.streams.contains(array.id); }
  // The user's, or else those that make a small buffer registers. None has dimension 0.
  std::vector<Partitioning> partitions(const Allocate& memory) const;
};

std::vector<int64_t> sizes_of(const Allocate& memory);

std::string cpp_type(const Type& type);
// Even if it has no fraction.
std::string ap_fixed_type(const Type& type);
// "ap_int<8> name[4][4]", or a stream.
std::string declaration(const Allocate& memory, const Design& design);

// Each file of the project.
std::string write_source(const Design& design);
std::string write_prototype(const Design& design);
std::string write_preamble(int widest_bits);
std::string write_test_bench(const Design& design);
HlsReport make_report(const Design& design);

}  // namespace tenon::kernel::hls
