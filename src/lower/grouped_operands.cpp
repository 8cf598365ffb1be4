#include "lower/grouped_operands.h"

#include "lower/quantization.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::CodedWeight;
using graph::kGroupSize;
using graph::kPanelWidth;

// The batch, the column and the step at which a group of a panel starts.
using Corner = std::function<Index(const Dim& group, const Dim& panel)>;

GroupedPanels of_coded_weight(Kernel& k, const CodedWeight& coded, const Corner& corner) {
  const auto parameter = [&](const CodedWeight::Part& part) {
    return [&k, part, corner, columns = coded.matrix[1]](const Dim& group, const Dim& panel) {
      const Index at = corner(group, panel);
      const Dim active =
          mod(columns, kPanelWidth) == 0 ? kPanelWidth : min(kPanelWidth, columns - at[1]);
      Value x = loops::kNoValue;
      k.vectorized(kPanelWidth, active, [&](const Dim& lane) {
        x = k.element(part.tensor, apply_map(part.source, {at[0], at[1] + lane, at[2]}));
      });
      return k.splat(x, kPanelWidth);
    };
  };
  const auto line = [&k, corner, bytes = coded.bytes, steps = 32 / coded.codes.bits](
                        const Dim& group, const Dim& panel, const Dim& number) {
    const Index at = corner(group, panel);
    return k.address(bytes.tensor, apply_map(bytes.source, {at[0], at[1], at[2] + number * steps}));
  };
  GroupedPanels panels = {coded.codes, line, parameter(coded.scale), nullptr, coded.constant_zero};
  if (coded.zero) panels.zero = parameter(*coded.zero);
  return panels;
}

GroupedPanels of_quantized_weight(Kernel& k, const MatmulOperands& operands, const Dim& batch,
                                  const Corner& corner) {
  const auto word = [&k, &operands, batch, corner](const Dim& group, const Dim& panel,
                                                   const Dim& number) {
    const Index at = corner(group, panel);
    Address address = group_at(k, operands.right(batch, at[2], at[1]));
    address.index.back() = number;
    return address;
  };
  const MatmulOperands::Place first = operands.right(batch, 0, 0);
  const bool has_nibbles = k.probe(first.tensor, first.index)->type.layout.quantized_bits == 4;
  return {.codes = has_nibbles ? unsigned_integer(4) : kI8,
          .line =
              [word](const Dim& group, const Dim& panel, const Dim& line) {
                return word(group, panel, graph::kPanelScaleWords + line * kPanelWidth);
              },
          .scale =
              [&k, word](const Dim& group, const Dim& panel) {
                const Address start = word(group, panel, 0);
                k.prefetch(start.buffer, word(group + kPrefetchGroups, panel, 0).index);
                return k.convert(
                    k.reinterpret(load_words(k, start, graph::kPanelScaleWords), kBF16), kF32);
              },
          .constant_zero = has_nibbles ? kNibbleOffset : 0};
}

}  // namespace

Address group_at(Kernel& k, const MatmulOperands::Place& element) {
  const Kernel::Origin first = *k.origin(element.tensor, element.index);
  return {first.buffer, first.type.stored_index(first.index)};
}

GroupedPanels grouped_panels(Kernel& k, const MatmulOperands& operands, const Dim& batch,
                             const Dim& first_group, const Dim& first_column) {
  const Corner corner = [=, of_right = operands.right_batch(batch)](const Dim& group,
                                                                    const Dim& panel) -> Index {
    return {of_right, first_column + panel * kPanelWidth, (first_group + group) * kGroupSize};
  };
  const std::optional<CodedWeight> coded = find_coded_panels(k, operands.dot);
  return coded ? of_coded_weight(k, *coded, corner)
               : of_quantized_weight(k, operands, batch, corner);
}

}  // namespace tenon::lower
