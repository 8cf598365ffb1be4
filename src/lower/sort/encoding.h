// Makes records of a Sort's operands, and its results of records.
//
// Networks are not stable. So either a record ends in its element's position, and no two are equal,
// or it holds all of the element, and those that are equal cannot be told apart.
#pragma once

#include "lower/sort/keys.h"
#include "lower/sort/records.h"

namespace tenon::lower::sorting {

class Encoding {
 public:
  Encoding(Kernel& k, const graph::Op& sort, const Keys& keys, const plan::SortWork& work,
           const plan::RecordLayout& layout)
      : k_(k), sort_(sort), keys_(keys), work_(work), layout_(layout) {}

  Record read(const Index& point) const;
  void write(const Index& point, const Record& record) const;
  // Ends the call if a position would not fit its field.
  void refuse_longer_rows() const;

  // A lone float needs no position, though numeric order has ties that differ: zeros and NaNs. It
  // is sorted by its bits, which keeps each of those together. Afterwards they get their order
  // back. The first function says whether a record is -0 or a NaN; a row without any needs no
  // second.
  Expr may_tie(const Record& record) const;
  void restore_ties(const Index& row) const;

  const plan::SortWork& work() const { return work_; }

 private:
  Expr field(const Record& record, size_t number) const;

  Kernel& k_;
  const graph::Op& sort_;
  const Keys& keys_;
  const plan::SortWork& work_;
  const plan::RecordLayout& layout_;
};

// Which of the Sort's operands this result of the kernel is a permutation of.
size_t operand_for_result(const Kernel& k, const graph::Op& sort, size_t result);

plan::SortWork describe_sort(const Kernel& k, const graph::Op& sort,
                             const std::optional<Keys>& keys);

// Writes results, and then restores the ties of their rows if it has met any.
class ResultWriter {
 public:
  ResultWriter(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan);

  void write(const Index& point, const Record& record) const;
  // Row by row: `rows` gives each of `count`.
  void finish(const Dim& count, const std::function<Index(const Dim&)>& rows) const;

 private:
  Kernel& k_;
  const Encoding& encoding_;
  loops::Variable has_ties_;  // words, which stay in a register as they are
};

}  // namespace tenon::lower::sorting
