#include "import/common/stages.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "import/common/split_stages.h"

namespace tenon::importing {
namespace {

// Each stage takes the sizes of all before it.
constexpr size_t kMaxStages = 4096;

std::vector<Dim> all_sizes(const Exprs& tensors) {
  std::vector<Dim> sizes;
  for (const Expr& x : tensors) sizes = join(std::move(sizes), x.shape());
  return sizes;
}

// Axes stay together if they were so already, and are equal in `a` and in `b`.
Stages::Changes refined(const Stages::Changes& changes, const Exprs& a, const Exprs& b) {
  const std::vector<Dim> first = all_sizes(a), second = all_sizes(b);
  Stages::Changes finer(changes.size());
  for (size_t i = 0; i < changes.size(); ++i) {
    if (changes[i] == 0 && first[i] == second[i]) continue;
    size_t alike = 0;
    while (changes[alike] != changes[i] || first[alike] != first[i] || second[alike] != second[i])
      ++alike;
    finer[i] = static_cast<int>(alike) + 1;
  }
  return finer;
}

}  // namespace

size_t Stages::end_stage() {
  if (count() == kMaxStages) fail({}, "sizes depend on data in more than {} places", kMaxStages);
  graph_.stages.push_back({scope_, builder_.function().body.ops.size()});
  return graph_.stages.size() - 1;
}

Symbol Stages::new_size(const std::string& name, Value source, std::optional<int> axis) {
  std::set<std::string_view> taken;
  for (const auto& [symbol, other] : symbols.names) taken.insert(other);
  std::string unique = name;
  for (int copy = 2; taken.contains(unique); ++copy) unique = fmt::format("{}.{}", name, copy);

  const Symbol symbol = module_.new_size();
  sizes_.add_measured(symbol);
  if (axis) sizes_.assume_nonnegative(symbol);
  symbols.names[symbol] = unique;
  graph_.sizes.push_back({symbol, unique, source, axis, scope_, graph_.stages.size()});
  return symbol;
}

std::vector<Dim> Stages::measure(const Exprs& scalars, const std::vector<std::string>& names) {
  Values limited;
  for (const Expr& x : scalars)
    limited.push_back(maximum(minimum(x, kBeyondAnySize), -kBeyondAnySize).value());
  const size_t stage = end_stage();
  follow(stage);
  std::vector<Dim> sizes;
  for (size_t i = 0; i < limited.size(); ++i) {
    graph_.stages[stage].writes.push_back({graph_.slot_count, limited[i]});
    graph_.reads.push_back({graph_.slot_count++, limited[i]});
    sizes.emplace_back(new_size(names[i], limited[i], {}));
  }
  return sizes;
}

size_t Stages::in_scope(size_t opener, const std::function<void()>& build) {
  Sizes outside = sizes_;
  graph_.scopes.push_back({scope_, opener});
  scope_ = graph_.scopes.size() - 1;
  build();
  const size_t last = end_stage();
  StageGraph::Scope& scope = graph_.scopes[scope_];
  scope.checks.assign(sizes_.checks().begin() + std::ssize(outside.checks()),
                      sizes_.checks().end());
  scope_ = scope.outer;
  sizes_ = std::move(outside);
  return last;
}

// Tensors like `models`, but for the sizes that change.
Exprs Stages::read_slots(int first_slot, const Exprs& models, const Changes& changes,
                         const std::string& name) {
  graph::Function& function = builder_.function();
  std::map<int, Symbol> shared;
  auto change = changes.begin();
  Exprs tensors;
  for (const Expr& model : models) {
    const Value value = function.new_value({model.element(), model.shape()});
    for (int a = 0; a < model.rank(); ++a, ++change) {
      if (*change == 0) continue;
      if (!shared.contains(*change))
        shared[*change] = new_size(fmt::format("{}{}", name, *change - 1), value, a);
      function.type(value).shape[a] = shared[*change];
    }
    graph_.reads.push_back({first_slot++, value});
    tensors.emplace_back(builder_, value);
  }
  return tensors;
}

std::optional<Exprs> Stages::branch(Expr condition, const std::function<Exprs(bool)>& side,
                                    const std::string& name) {
  const size_t opener = end_stage();
  graph_.stages[opener].writes.push_back({graph_.slot_count++, condition.value()});
  std::array<Exprs, 2> results;
  std::array<size_t, 2> ends{};
  for (const int holds : {0, 1}) {
    follow(opener);
    ends[holds] = in_scope(opener, [&] { results[holds] = side(holds != 0); });
  }
  const auto are_alike = [](Expr a, Expr b) {
    return a.element() == b.element() && a.rank() == b.rank();
  };
  if (!std::ranges::equal(results[0], results[1], are_alike)) return std::nullopt;

  const int first_slot = graph_.slot_count;
  graph_.slot_count += static_cast<int>(results[0].size());
  for (const int holds : {0, 1}) {
    follow(ends[holds]);
    for (int slot = first_slot; const Expr& x : results[holds])
      graph_.stages[ends[holds]].writes.push_back({slot++, x.value()});
  }
  const Changes none(all_sizes(results[0]).size());
  return read_slots(first_slot, results[0], refined(none, results[0], results[1]), name + ".shape");
}

std::optional<Exprs> Stages::loop(const Exprs& initial,
                                  const std::function<Exprs(const Exprs&)>& step, Changes& changes,
                                  const std::string& name) {
  changes.resize(all_sizes(initial).size());
  const int first_slot = graph_.slot_count;
  graph_.slot_count += static_cast<int>(initial.size());
  const size_t opener = end_stage();
  for (int slot = first_slot; const Expr& x : initial)
    graph_.stages[opener].writes.push_back({slot++, x.value()});

  Exprs state, next;
  const std::optional<Symbol> outer_first = first_of_step_;
  first_of_step_ = outer_first.value_or(Symbol{Symbol::Size, module_.size_count});
  const size_t last = in_scope(opener, [&] {
    state = read_slots(first_slot, initial, changes, name + ".state");
    next = step(state);
  });
  first_of_step_ = outer_first;
  if (const Changes finer = refined(changes, initial, next); finer != changes) {
    changes = finer;
    return std::nullopt;
  }
  for (int i = 0; i < std::ssize(next); ++i) {
    if (i == 0 || next[i].value() != state[i].value())
      graph_.stages[last].writes.push_back({first_slot + i, next[i].value()});
  }
  for (const size_t stage : {opener, last})
    graph_.stages[stage].next = {static_cast<int>(last) + 1, static_cast<int>(opener) + 1};
  return read_slots(first_slot, initial, changes, name + ".shape");
}

std::optional<Symbol> Stages::newest_symbol() const {
  return symbols.names.empty() ? std::nullopt : std::optional(symbols.names.rbegin()->first);
}

bool Stages::is_measured(const Dim& size) const {
  return !graph_.sizes.empty() && !size.is_constant() &&
         size.last_atom()->symbol >= graph_.sizes[0].symbol;
}

bool Stages::is_of_step(const Dim& size) const {
  return first_of_step_ && !size.is_constant() && size.last_atom()->symbol >= *first_of_step_;
}

void Stages::transact(const std::function<void()>& build) {
  std::vector<graph::Op>& ops = builder_.block().ops;
  const size_t op_count = ops.size();
  const Symbol first_new = {Symbol::Size, module_.size_count};
  auto before = std::tuple(sizes_, graph_, scope_, first_of_step_);
  try {
    build();
  } catch (...) {
    ops.resize(op_count);
    symbols.names.erase(symbols.names.lower_bound(first_new), symbols.names.end());
    std::tie(sizes_, graph_, scope_, first_of_step_) = std::move(before);
    throw;
  }
}

void Stages::empty_open_stage() {
  builder_.function().body.ops.resize(graph_.stages.empty() ? 0 : graph_.stages.back().end);
}

void Stages::add_entries(graph::Entry whole) && {
  graph_.scopes[0].checks = sizes_.checks();
  graph_.stages.push_back({0, builder_.function().body.ops.size()});
  split_stages(std::move(whole), std::move(builder_.function()), std::move(graph_), module_);
}

}  // namespace tenon::importing
