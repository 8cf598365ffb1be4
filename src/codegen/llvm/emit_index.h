// Evaluates Dims in LLVM IR, each atom once in a scope.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/IRBuilder.h>

#include <functional>
#include <tuple>
#include <vector>

#include "support/dim.h"

namespace tenon::codegen {

class IndexEmitter {
 public:
  // `size` gives the value of a Size symbol, usable anywhere in the function.
  IndexEmitter(llvm::IRBuilder<>& ir, std::function<llvm::Value*(uint32_t)> size)
      : ir_(ir), size_(std::move(size)) {}

  // Forgets, when it ends, the values computed while it lived: they no longer dominate.
  class Scope {
   public:
    explicit Scope(IndexEmitter& emitter) : emitter_(emitter), size_(emitter.computed_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    IndexEmitter& emitter_;
    size_t size_;
  };

  // Gives a Loop symbol its value: an i64, or a vector of them.
  void bind(Symbol symbol, llvm::Value* value);

  // An i64. Of a Dim that varies, the value in `lane`, which is an i64 and by default 0.
  llvm::Value* scalar(const Dim& dim, llvm::Value* lane = nullptr);
  // Moves the pointer a term at a time, outermost first. Each step then leaves all the loops that
  // it can, and the last ones fit an addressing mode.
  llvm::Value* address(llvm::Type* element, llvm::Value* base, const Dim& position);
  // The value in every lane, wrapped to the integers of `type`, which may be a scalar.
  llvm::Value* evaluate(const Dim& dim, llvm::Type* type);
  // Whether each lane is below `active`.
  llvm::Value* mask(const Dim& active, int lanes);

  // The terms that differ from lane to lane.
  Dim varying_part(const Dim& dim) const;

 private:
  // What to evaluate: all of `lanes` at once, or if that is 1, the one lane `lane`.
  struct Lanes {
    int lanes;
    llvm::Value* lane;
  };
  using Key = std::tuple<const Atom*, int, llvm::Value*>;

  llvm::Value* polynomial(const Dim& dim, llvm::IntegerType* element, Lanes which);
  llvm::Value* product(const Dim::Term& term, llvm::IntegerType* element, Lanes which);
  llvm::Value* atom_value(const Atom* atom, Lanes which);
  llvm::Value* compute(const Atom* atom, Lanes which);
  llvm::Value* variable(Symbol symbol, Lanes which);
  llvm::Value* floor_divide(llvm::Value* dividend, const Dim& divisor, Lanes which);
  llvm::Value* splat(llvm::Value* value, int lanes);
  bool varies(const Atom* atom) const;
  bool varies(const Dim::Term& term) const;

  llvm::IRBuilder<>& ir_;
  std::function<llvm::Value*(uint32_t)> size_;
  llvm::DenseMap<uint32_t, llvm::Value*> loop_symbols_;
  llvm::DenseMap<Key, llvm::Value*> values_;
  // The keys of values_, oldest first, each with a Dim that keeps its atom alive.
  std::vector<std::pair<Key, Dim>> computed_;
};

}  // namespace tenon::codegen
