// Which tensors share their memory in PyTorch, so that a write to one shows in the others.
//
// A view remembers the graph's View ops that made it. A write goes back through those to the tensor
// that owns the memory, and every other view is made again from that when it is next read.
#pragma once

#include "import/common/expr.h"

namespace tenon::aten {

class Memory {
 public:
  // A place for a tensor, or for each part of a complex one. A value that is None has none.
  using Variable = std::vector<size_t>;

  Variable add(const importing::Exprs& parts);
  // Of what the ops of the builder's block, from `first_op` on, have made from `base`.
  // If they are not all Views, it reads the base's bytes in another way, or else it is a copy.
  enum Otherwise : uint8_t { Opaque, Copy };
  Variable add_view(const Variable& base, const importing::Exprs& parts, size_t first_op,
                    Otherwise otherwise = Opaque);

  importing::Exprs read(const Variable& variable);
  void write(const Variable& variable, const importing::Exprs& parts);
  bool is_written(const Variable& variable) const;

 private:
  struct Place {
    importing::Expr value;
    size_t storage;
    size_t writes_seen = 0;
    std::optional<size_t> base;
    IndexMap source;         // within the base
    bool is_opaque = false;  // it shares the storage, but reads its bytes in another way
  };

  struct Storage {
    size_t writes = 0;
    bool is_lost = false;  // to its owner, since an opaque view was written
  };

  bool may_repeat(const Place& place) const;
  bool is_stale(size_t place) const;
  importing::Expr read(size_t place);

  std::vector<Place> places_;
  std::vector<Storage> storages_;
};

}  // namespace tenon::aten
