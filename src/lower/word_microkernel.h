// The innermost products of narrow elements. A lane takes a word of them, several steps of depth,
// at once.
#pragma once

#include "lower/microkernel.h"
#include "plan/factors.h"

namespace tenon::lower {

// A tile's sums. Where the target multiplies two rows at once, they share a value.
class WordSums {
 public:
  using Start = std::function<Value(int row, int panel)>;

  WordSums(Kernel& k, RegisterTile tile, const plan::Factors& factors, loops::WordDot dot,
           const Start& start);

  // How many words of depth `add` takes a multiple of.
  int words_at_once() const { return dot_.rows; }
  // Each gives some words of depth, as many as the other.
  void add(const std::function<Values(int row)>& left,
           const std::function<Values(int panel)>& right);
  Value at(int row, int panel);
  // By row, and then by panel.
  Values all();

 private:
  Kernel& k_;
  RegisterTile tile_;
  loops::WordDot dot_;
  std::vector<loops::Variable> sums_;
};

loops::WordDot::Range range_of(ElementType factor);
// For one row at a time.
loops::WordDot dot_of(const plan::Factors& factors);

// So many words, which follow each other along the last axis from there on.
Value load_words(Kernel& k, Address first, int count);

// The body gets the segment's number.
void for_each_segment(Kernel& k, const Dim& depth, int64_t segment,
                      const Kernel::IndexedBody& body);

Value load_left_word(Kernel& k, const Product& product, const Dim& row, const Dim& step);

// What each sum of a panel starts from. Null stands for zeros.
using PanelStart = std::function<Value(const Dim& panel)>;

// The left's rows have whole words, and `right` gives where a word of each of a panel's lanes
// starts.
WordSums sum_word_tile(Kernel& k, const Product& product, const plan::Factors& factors,
                       const PanelStart& start, RegisterTile tile, const Dim& first_row,
                       const Dim& first_panel);
// The same, and hands the sums over.
void multiply_word_tile(Kernel& k, const Product& product, const plan::Factors& factors,
                        const PanelStart& start, RegisterTile tile, const Dim& first_row,
                        const Dim& first_panel);

// The same byte, less 128 if it was unsigned, and otherwise 128 more.
Value flip_sign(Kernel& k, Value bytes);
// What makes up for a left operand whose signs were flipped.
PanelStart correct_for_flipping(Kernel& k, const Product& product, const plan::Factors& factors,
                                int64_t most_panels);

}  // namespace tenon::lower
