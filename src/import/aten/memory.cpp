#include "import/aten/memory.h"

#include <algorithm>
#include <ranges>

#include "import/common/indexing.h"
#include "import/common/views.h"

namespace tenon::aten {

using namespace importing;

namespace {

// The map back, if a view of this shape only puts the axes of `base` in another order.
std::optional<IndexMap> inverse_transposition(const Shape& base, const Shape& shape,
                                              const IndexMap& source) {
  IndexMap inverse(shape.size(), 0);
  size_t axes_found = 0;
  for (size_t a = 0; a < shape.size(); ++a) {
    if (shape[a] == 1) continue;
    const size_t from = std::ranges::find(source, Dim(axis(a))) - source.begin();
    if (from == source.size() || base[from] != shape[a]) return std::nullopt;
    inverse[a] = axis(from);
    ++axes_found;
  }
  if (axes_found + std::ranges::count(base, Dim(1)) != base.size()) return std::nullopt;
  return inverse;
}

bool is_reshape(const Shape& base, const Shape& shape, const IndexMap& source) {
  return element_count(shape) == element_count(base) && source == reshape_map(base, shape);
}

// `base`, with x in the place of a view of it.
Expr overwritten(Expr base, const IndexMap& source, Expr x) {
  const Shape whole = base.shape(), shape = x.shape();
  if (element_count(shape) == 0) return base;
  if (const std::optional<IndexMap> inverse = inverse_transposition(whole, shape, source))
    return view(x, whole, *inverse);
  if (is_reshape(whole, shape, source)) return reshape(x, whole);
  return scatter(base, {source, {}, graph::Scatter::Clamp}, x, {});
}

}  // namespace

Memory::Variable Memory::add(const Exprs& parts) {
  Variable variable;
  for (const Expr& x : parts) {
    variable.push_back(places_.size());
    places_.push_back({x, storages_.size()});
  }
  storages_.emplace_back();
  return variable;
}

Memory::Variable Memory::add_view(const Variable& base, const Exprs& parts, size_t first_op,
                                  Otherwise otherwise) {
  if (base.empty()) return add(parts);
  const size_t storage = places_[base[0]].storage;
  Variable variable;
  for (const Expr& x : parts) {
    std::vector<const graph::Op*> steps;  // the last first
    Value origin = x.value();
    for (const graph::Op& op :
         std::span(x.builder().block().ops).subspan(first_op) | std::views::reverse) {
      if (!op.is<graph::View>() || op.results[0] != origin) continue;
      steps.push_back(&op);
      origin = op.operands[0];
    }
    const auto found =
        std::ranges::find(base, origin, [&](size_t place) { return places_[place].value.value(); });
    if (found == base.end()) {
      if (otherwise == Copy) return add(parts);
      variable.push_back(places_.size());
      places_.push_back({x, storage, storages_[storage].writes, {}, {}, true});
      continue;
    }
    variable.push_back(*found);
    for (const graph::Op* step : std::views::reverse(steps)) {
      places_.push_back({x.with(step->results[0]), storage, storages_[storage].writes,
                         variable.back(), step->as<graph::View>()->source});
      variable.back() = places_.size() - 1;
    }
  }
  return variable;
}

bool Memory::may_repeat(const Place& place) const {
  if (!place.base) return false;
  const Shape base = places_[*place.base].value.shape(), shape = place.value.shape();
  return !inverse_transposition(base, shape, place.source) &&
         !is_reshape(base, shape, place.source);
}

bool Memory::is_stale(size_t place) const {
  const Place& at = places_[place];
  const Storage& storage = storages_[at.storage];
  return at.base || at.is_opaque ? at.writes_seen != storage.writes : storage.is_lost;
}

Expr Memory::read(size_t place) {
  std::vector<size_t> stale;
  for (size_t at = place; is_stale(at); at = places_[at].base.value()) {
    if (!places_[at].base)
      fail({}, "a tensor is updated in place while a view reads its bytes as other numbers");
    stale.push_back(at);
  }
  for (const size_t each : std::views::reverse(stale)) {
    Place& at = places_[each];
    at.value = view(places_[at.base.value()].value, at.value.shape(), at.source);
    at.writes_seen = storages_[at.storage].writes;
  }
  return places_[place].value;
}

Exprs Memory::read(const Variable& variable) {
  Exprs parts;
  for (const size_t place : variable) parts.push_back(read(place));
  // A view is traced back to a part by its value, so no two parts may be one.
  if (parts.size() == 2 && parts[0].value() == parts[1].value()) {
    const Expr x = parts[0];
    places_[variable[1]].value = parts[1] = x.with(x.builder().append_one(
        graph::View{identity_map(x.rank())}, {x.value()}, {x.element(), x.shape()}));
  }
  return parts;
}

void Memory::write(const Variable& variable, const Exprs& parts) {
  const auto type_of = [&](size_t place) { return types_of({places_[place].value}); };
  for (size_t i = 0; i < variable.size(); ++i) {
    if (parts.size() != variable.size() || types_of({parts[i]}) != type_of(variable[i]))
      fail({}, "an update in place changes the type or the shape of a tensor");
    read(variable[i]);
    Expr x = parts[i];
    Place* at = &places_[variable[i]];
    Storage& storage = storages_[at->storage];
    ++storage.writes;
    while (true) {
      storage.is_lost |= at->is_opaque;
      at->value = x;
      at->writes_seen = storage.writes;
      if (!at->base) break;
      // A view that may repeat elements is passed over, since its copies would then disagree.
      IndexMap source = at->source;
      for (at = &places_[*at->base]; may_repeat(*at); at = &places_[*at->base])
        source = apply_map(at->source, source);
      x = overwritten(at->value, source, x);
    }
  }
}

bool Memory::is_written(const Variable& variable) const {
  return !variable.empty() && storages_[places_[variable[0]].storage].writes > 0;
}

}  // namespace tenon::aten
