// Follows a fusion's indices back to memory, before any code is written, to describe it to the
// planner. Indices are in terms of the domain's axes.
#pragma once

#include "lower/kernel.h"
#include "plan/accesses.h"

namespace tenon::lower {

class AccessTracer {
 public:
  // `inner` are the axes that a reduction passes over.
  AccessTracer(const Kernel& k, Shape domain, Axes inner = {});

  void read(graph::Value tensor, const Index& index) { follow(tensor, index, true); }
  void write(const graph::Type& type, const Index& index);
  // What the fusion's results are made from.
  void read_results();

  // Where a tensor is read, apart from reads whose index depends on data or on padding.
  std::vector<Index> indices_of(graph::Value tensor) const;

  plan::Accesses accesses() const;

 private:
  struct Read {
    Index index;
    bool is_exact;
    bool operator==(const Read&) const = default;
  };

  void follow(graph::Value tensor, const Index& index, bool is_exact);
  void note_edges(const Dim& index, const Dim& size);
  void follow_operands(const graph::Op& op, const Index& index, bool is_exact);

  const Kernel& k_;
  plan::Accesses found_;
  std::unordered_map<graph::Value, std::vector<Read>> reads_;
};

}  // namespace tenon::lower
