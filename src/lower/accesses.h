// What one point of a loop nest reads, writes and costs, worked out before any code is written.
// Indices are in terms of the nest's axes.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

class Accesses {
 public:
  // `inner` are the axes that a reduction passes over.
  Accesses(const Kernel& k, Shape domain, Axes inner = {});

  void read(graph::Value tensor, const Index& index) { follow(tensor, index, true); }
  void write(const graph::Type& type, const Index& index);

  const Shape& domain() const { return domain_; }

  // Where a tensor is read, apart from reads whose index depends on data or on padding.
  std::vector<Index> indices_of(graph::Value tensor) const;

  // In simple scalar instructions, for one point.
  double work() const { return arithmetic_ + static_cast<double>(positions_.size()); }
  // The same, if points along `along` go in vectors that are `filled` lanes full on average.
  double vector_work(int along, double filled) const;
  // How many points fit in a register.
  int lanes() const { return k_.target.vector_bytes / widest_bytes_; }

  // Whether some access is dense along `dense`, and leaps along `leaping`.
  bool is_transposed(int dense, int leaping) const;

  // How many of the elements that change along an axis are also read by the next point.
  int64_t shared_reads(int along) const;

  // Whether a step along `outer` is, to every access, the same as `size` steps along `inner`.
  bool continues(int outer, int inner, const Dim& size) const;

 private:
  struct Read {
    Index index;
    bool is_exact;
    bool operator==(const Read&) const = default;
  };
  struct Position {
    Dim offset;
    bool is_write;
  };

  void follow(graph::Value tensor, const Index& index, bool is_exact);
  void follow_operands(const graph::Op& op, const Index& index, bool is_exact);
  void note_width(ElementType element);

  const Kernel& k_;
  Shape domain_;
  Axes inner_;
  Facts facts_;
  std::unordered_map<graph::Value, std::vector<Read>> reads_;
  std::vector<Position> positions_;
  std::vector<Dim> counters_;  // indices that become data or conditions
  double arithmetic_ = 0;
  int widest_bytes_ = 1;
};

}  // namespace tenon::lower
