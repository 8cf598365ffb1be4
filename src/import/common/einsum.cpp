#include "import/common/einsum.h"

#include <algorithm>
#include <cctype>

#include "import/common/products.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// A tensor with a label on each axis. Those of an ellipsis are small numbers, counted from its end.
struct Term {
  Expr tensor;
  std::string labels;
};

std::string expand_ellipsis(const CheckedNode& node, std::string_view text, int count) {
  std::string labels(text);
  if (const size_t at = labels.find("..."); at != std::string::npos) {
    labels.erase(at, 3);
    for (int i = 1; i <= count; ++i) labels.insert(at, 1, static_cast<char>(i));
  }
  node.require(labels.find('.') == std::string::npos, "has the malformed term '{}'", text);
  return labels;
}

Axes axes_labelled(const Term& term, const std::string& labels) {
  Axes axes;
  for (const char label : labels) axes.push_back(static_cast<int>(term.labels.find(label)));
  return axes;
}

std::string labels_where(const std::string& labels, const std::function<bool(char)>& holds) {
  std::string kept;
  for (const char label : labels) {
    if (holds(label) && kept.find(label) == std::string::npos) kept += label;
  }
  return kept;
}

class Einsum {
 public:
  Einsum(const CheckedNode& node, std::string text, const Exprs& operands) : node_(node) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view rest = std::string_view(text).substr(0, arrow);
    node.require(std::ranges::count(rest, ',') + 1 == operands.size(),
                 "has the equation '{}' for {} inputs", text, operands.size());
    for (const Expr& x : operands) {
      add_term(x, rest.substr(0, rest.find(',')));
      rest.remove_prefix(rest.find(',') + 1);
    }
    output_ = expand_ellipsis(
        node, arrow == std::string::npos ? implied_output() : text.substr(arrow + 2),
        ellipsis_rank_);
    node.require(
        labels_where(output_, [&](char label) { return sizes_.contains(label); }) == output_,
        "has an output that its inputs do not give, in '{}'", text);
  }

  Expr evaluate() const {
    Term total = prepared(0);
    for (size_t i = 1; i < terms_.size(); ++i) total = multiply(total, prepared(i), i);
    return transpose(total.tensor, axes_labelled(total, output_));
  }

 private:
  void add_term(Expr x, std::string_view text) {
    const auto letters =
        std::ranges::count_if(text, [](unsigned char c) { return std::isalpha(c) != 0; });
    const int unnamed = std::max(0, x.rank() - static_cast<int>(letters));
    const std::string labels = expand_ellipsis(node_, text, unnamed);
    node_.require(labels.size() == x.rank(), "has the term '{}' for a tensor of rank {}", text,
                  x.rank());
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);
    for (int a = 0; a < x.rank(); ++a) {
      Dim& size = sizes_.try_emplace(labels[a], 1).first->second;
      size = node_.common_shape({size}, {x.size(a)})[0];
    }
    terms_.push_back({x, labels});
  }

  std::string implied_output() const {
    std::string all, output = "...";
    for (const Term& term : terms_) all += term.labels;
    for (const auto& [label, size] : sizes_) {
      if (std::isalpha(label) != 0 && std::ranges::count(all, label) == 1) output += label;
    }
    return output;
  }

  bool is_used_beyond(char label, size_t first, size_t last) const {
    for (size_t i = 0; i < terms_.size(); ++i) {
      if ((i < first || i > last) && terms_[i].labels.find(label) != std::string::npos) return true;
    }
    return output_.find(label) != std::string::npos;
  }

  // Takes diagonals, broadcasts, and sums over the labels that nothing else has.
  Term prepared(size_t number) const {
    const Term& given = terms_[number];
    Term term = {given.tensor, labels_where(given.labels, [](char) { return true; })};
    Shape shape;
    for (const char label : term.labels) shape.push_back(sizes_.at(label));
    term.tensor = broadcast(given.tensor, shape, axes_labelled(term, given.labels));
    const std::string kept = labels_where(
        term.labels, [&](char label) { return is_used_beyond(label, number, number); });
    const Axes summed = other_axes(shape.size(), axes_labelled(term, kept));
    return {summed.empty()
                ? term.tensor
                : reduce(ScalarOp::Add, widen(term.tensor), summed).to(term.tensor.element()),
            kept};
  }

  Term multiply(const Term& a, const Term& b, size_t last) const {
    const auto is_shared = [&](char label) {
      return a.labels.find(label) != std::string::npos && b.labels.find(label) != std::string::npos;
    };
    const auto shared = [&](bool stays) {
      return labels_where(a.labels, [&](char label) {
        return is_shared(label) && is_used_beyond(label, 0, last) == stays;
      });
    };
    const std::string batch = shared(true), summed = shared(false);
    const graph::Dot axes = {axes_labelled(a, batch), axes_labelled(b, batch),
                             axes_labelled(a, summed), axes_labelled(b, summed)};
    return {dot(a.tensor, b.tensor, axes).to(a.tensor.element()),
            batch + labels_where(a.labels + b.labels, std::not_fn(is_shared))};
  }

  const CheckedNode& node_;
  std::vector<Term> terms_;
  std::map<char, Dim> sizes_;
  int ellipsis_rank_ = 0;
  std::string output_;
};

}  // namespace

Expr einsum(const CheckedNode& node, std::string_view equation, const Exprs& operands) {
  return Einsum(node, std::string(equation), operands).evaluate();
}

}  // namespace tenon::importing
