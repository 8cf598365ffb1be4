#include "lower/sort/encoding.h"

#include <algorithm>

#include "lower/sort/positions.h"
#include "runtime/abi/abi.h"

namespace tenon::lower::sorting {
namespace {

// An ordinal is an unsigned integer that orders as its key does. These are those of a float in
// numeric order, which starts at -infinity. All NaNs follow +infinity, whatever their sign.
struct Landmarks {
  explicit Landmarks(ElementType type)
      : nans_of_a_sign((uint64_t{1} << type.format().mantissa_bits) - 1),
        zero((uint64_t{1} << (type.bits - 1)) - nans_of_a_sign),
        first_nan(zero + Scalar::highest(type).bits + 1) {}

  uint64_t nans_of_a_sign;
  uint64_t zero;  // -0 is just before it
  uint64_t first_nan;
};

// A float of another format is ordered as the f32 that it equals.
ElementType ordered_type(const Key& key) {
  return key.element.is_float() && !has_infinities(key.element) ? kF32 : key.element;
}

Expr with_top_bit_flipped(Expr bits) { return bits ^ (uint64_t{1} << (bits.element().bits - 1)); }

// Takes a sign and a magnitude to two's complement, or back. -0 becomes -1.
Expr with_negatives_reversed(Expr bits) {
  const int width = bits.element().bits;
  return bits ^ ((bits.as(signed_integer(width)) >> (width - 1)).bits() >> 1);
}

// Distinct elements have distinct ordinals, which ascend whether or not the key does.
Expr to_ordinal(Expr x, const Key& key) {
  const ElementType type = ordered_type(key);
  if (type.is_bool()) return x.to(kU8);
  if (type.is_integer()) return type.is_signed() ? with_top_bit_flipped(x.bits()) : x;
  const Expr total = with_top_bit_flipped(with_negatives_reversed(x.to(type).bits()));
  return key.is_numeric ? total - Landmarks(type).nans_of_a_sign : total;
}

Expr from_ordinal(Expr ordinal, const Key& key) {
  const ElementType type = key.element;
  if (type.is_bool()) return unequal(ordinal, 0);
  if (type.is_integer()) return type.is_signed() ? with_top_bit_flipped(ordinal).as(type) : ordinal;
  if (key.is_numeric) ordinal = ordinal + Landmarks(type).nans_of_a_sign;
  return with_negatives_reversed(with_top_bit_flipped(ordinal)).as(type);
}

// Gives both zeros one ordinal, and all NaNs another.
Expr with_ties_joined(Expr ordinal, const Key& key) {
  const Landmarks marks(ordered_type(key));
  return select(equal(ordinal, marks.zero - 1), marks.zero, min(ordinal, marks.first_nan));
}

// It is its own inverse.
Expr in_direction(Expr ordinal, const Key& key) {
  if (!key.descends) return ordinal;
  return key.element.is_bool() ? ordinal ^ 1 : ~ordinal;
}

// The key from which an operand's elements can be had again, bit for bit.
std::optional<size_t> key_that_holds(const Keys& keys, size_t operand, bool restores_ties) {
  const auto found = std::ranges::find_if(keys.list, [&](const Key& key) {
    return key.operand == operand && (restores_ties || !key.is_numeric);
  });
  return found == keys.list.end() ? std::nullopt : std::optional(found - keys.list.begin());
}

}  // namespace

size_t operand_for_result(const Kernel& k, const graph::Op& sort, size_t result) {
  return std::ranges::find(sort.results, k.members.results[result]) - sort.results.begin();
}

plan::SortWork describe_sort(const Kernel& k, const graph::Op& sort,
                             const std::optional<Keys>& keys) {
  plan::SortWork work = {k.fusion.domain, sort.as<graph::Sort>()->axis};
  if (!keys) return work;
  for (const Key& key : keys->list) work.key_bits.push_back(ordered_type(key).bits);
  const Key& first = keys->list[0];
  const size_t results = k.members.results.size();
  work.restores_ties = keys->list.size() == 1 && results == 1 && first.is_numeric &&
                       has_infinities(first.element) &&
                       first.operand == operand_for_result(k, sort, 0);
  for (size_t i = 0; i < results; ++i) {
    work.needs_positions |=
        !key_that_holds(*keys, operand_for_result(k, sort, i), work.restores_ties);
  }
  return work;
}

Record Encoding::read(const Index& point) const {
  const ElementType word = unsigned_integer(layout_.word.bits);
  const Values keys = k_.call(keys_.formula, k_.elements(keys_.operands, point));
  std::vector<Expr> fields;
  for (size_t i = 0; i < keys.size(); ++i) {
    const Key& key = keys_.list[i];
    Expr ordinal = to_ordinal({k_, keys[i]}, key);
    if (key.is_numeric && !work_.restores_ties) ordinal = with_ties_joined(ordinal, key);
    fields.push_back(in_direction(ordinal, key).to(word));
  }
  if (work_.needs_positions) fields.emplace_back(k_, k_.index_value(point[work_.along], word));

  Record record;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Expr placed = fields[i] << layout_.fields[i].shift;
    if (layout_.fields[i].word == std::ssize(record)) {
      record.push_back(with_top_bit_flipped(placed).as(layout_.word));
    } else {
      record.back() = record.back() | placed.as(layout_.word);
    }
  }
  return record;
}

Expr Encoding::field(const Record& record, size_t number) const {
  const auto [word, shift, bits] = layout_.fields[number];
  const Expr low =
      (with_top_bit_flipped(record[word].bits()) >> shift) & (UINT64_MAX >> (64 - bits));
  if (number == keys_.list.size()) return low.as(layout_.word);
  const Key& key = keys_.list[number];
  return in_direction(low.to(key.element.is_bool() ? kU8 : unsigned_integer(bits)), key);
}

void Encoding::write(const Index& point, const Record& record) const {
  Index source = point;
  if (work_.needs_positions)
    source[work_.along] = within(field(record, keys_.list.size()), 0, work_.shape[work_.along] - 1);
  for (size_t i = 0; i < k_.members.results.size(); ++i) {
    const size_t operand = operand_for_result(k_, sort_, i);
    const std::optional<size_t> key = key_that_holds(keys_, operand, work_.restores_ties);
    k_.store(k_.result(i), point,
             key ? from_ordinal(field(record, *key), keys_.list[*key]).value()
                 : k_.element(sort_.operands[operand], source));
  }
}

void Encoding::refuse_longer_rows() const {
  if (!work_.needs_positions || work_.shape[work_.along].is_constant()) return;
  using Argument = loops::CallHost::Argument;
  const int64_t longest = int64_t{1} << layout_.fields.back().bits;
  const Argument why = {Argument::Text,
                        fmt::format("a sorted axis of symbolic size exceeds {}", longest)};
  k_.guard({work_.shape[work_.along] - longest - 1},
           [&] { k_.append(loops::CallHost{abi::kFailFunction, {why}}); });
}

Expr Encoding::may_tie(const Record& record) const {
  const Landmarks marks(keys_.list[0].element);
  const Expr ordinal = field(record, 0);
  return equal(ordinal, marks.zero - 1) | (ordinal >= marks.first_nan);
}

void Encoding::restore_ties(const Index& row) const {
  const Key& key = keys_.list[0];
  const Landmarks marks(key.element);
  const Dim& length = work_.shape[work_.along];
  const auto at = [&](Expr position) {
    return moved(row, work_.along, within(position, 0, length - 1));
  };
  const auto rank_of = [&](Expr x) {
    return in_direction(with_ties_joined(to_ordinal(x, key), key), key);
  };
  const auto sorted = [&](Expr position) { return Expr(k_, k_.load(k_.result(0), at(position))); };

  const auto restore = [&](Expr tied) {
    const Expr zero = number(k_, 0), size = number(k_, length);
    const Expr begin =
        partition_point(zero, size, [&](Expr i) { return rank_of(sorted(i)) < tied; });
    const Expr end =
        partition_point(begin, size, [&](Expr i) { return rank_of(sorted(i)) <= tied; });
    k_.branch(((begin < end) & unequal(sorted(begin).bits(), sorted(end - 1).bits())).value(), [&] {
      // Every element is stored, and stays only if it is one of these. So no branch is in doubt.
      const Cursor from(zero), to(begin);
      k_.loop_while([&] { return ((to.get() < end) & (from.get() < size)).value(); },
                    [&] {
                      const Expr x(k_, k_.element(keys_.operands[0], at(from.get())));
                      k_.store(k_.result(0), at(to.get()), x.value());
                      from.set(from.get() + 1);
                      to.set(to.get() + equal(rank_of(x), tied).to(kI64));
                    });
    });
  };
  k_.guard({length - 2}, [&] {
    const Expr has_nans = is_nan(sorted(number(k_, key.descends ? 0 : length - 1)));
    k_.loop(0, 1 + within(has_nans.to(kI64), 0, 1), [&](const Dim& kind) {
      const Expr takes_nans(k_, k_.index_value(kind, unsigned_integer(key.element.bits)));
      restore(in_direction(takes_nans * (marks.first_nan - marks.zero) + marks.zero, key));
    });
  });
}

ResultWriter::ResultWriter(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan)
    : k_(k),
      encoding_(encoding),
      has_ties_(k.variable(k.constant({plan.records.word}, plan.lanes))) {}

void ResultWriter::write(const Index& point, const Record& record) const {
  encoding_.write(point, record);
  if (!encoding_.work().restores_ties) return;
  k_.write(has_ties_, select(encoding_.may_tie(record), -1, Expr(k_, k_.read(has_ties_))).value());
}

void ResultWriter::finish(const Dim& count, const std::function<Index(const Dim&)>& rows) const {
  if (!encoding_.work().restores_ties) return;
  k_.branch(k_.any_lane((Expr(k_, k_.read(has_ties_)) < 0).value()),
            [&] { k_.loop(0, count, [&](const Dim& row) { encoding_.restore_ties(rows(row)); }); });
}

}  // namespace tenon::lower::sorting
