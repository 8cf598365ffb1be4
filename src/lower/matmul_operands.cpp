#include "lower/matmul_operands.h"

#include "lower/accesses.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using Operand = plan::ProductProblem::Operand;

// An operand at a place in the product, for which the axis symbols stand.
class OperandProbe {
 public:
  static constexpr Symbol kBatch = {Symbol::Axis, 0}, kRow = {Symbol::Axis, 1},
                          kStep = {Symbol::Axis, 2}, kPanel = {Symbol::Axis, 3};

  OperandProbe(Kernel& k, const MatmulOperands& operands, const MatmulOperands::Place& place)
      : k_(k),
        facts_(k.facts()),
        element_(k.type_of(place.tensor).element),
        origin_(k.probe(place.tensor, place.index)) {
    facts_.assume_axes_within(
        {operands.batches, operands.rows, operands.depth, ceil_div(operands.columns, kPanelWidth)});
    facts_.assume_in_range(kLane, 0, kPanelWidth);
  }

  Operand describe(Symbol free) const {
    if (!origin_) return {Operand::Computed, element_};
    const graph::Layout& layout = origin_->type.layout;
    if (layout.quantized_bits > 0) {
      const int bits = layout.quantized_bits;
      return {Operand::Quantized, bits < 8 ? unsigned_integer(bits) : signed_integer(bits)};
    }
    if (layout.interleave > 1 && free == kLane && streams_by_words())
      return {Operand::Interleaved, element_};
    return {Operand::Stored, element_, stride(kStep), stride(free)};
  }

  bool is_packed() const { return origin_ && origin_->type.layout.kind != graph::Layout::RowMajor; }

  bool fills_panels() const {
    if (!is_stored()) return false;
    const Shape shape = origin_->type.stored_shape();
    const Index index = facts_.simplify(stored_index());
    for (size_t a = 0; a < shape.size(); ++a) {
      if (!index[a].depends_on(kLane) && !index[a].depends_on(kPanel)) continue;
      if (!facts_.proves_nonnegative(index[a]) || !facts_.proves_at_most(index[a] + 1, shape[a]))
        return false;
    }
    return true;
  }

  // The most of the depth's last axes that count through memory evenly, if all of them do not.
  std::optional<int64_t> even_steps(Shape depth) const {
    if (!is_stored() || stride(kStep)) return std::nullopt;
    const Dim position = k_.position({origin_->buffer, stored_index()});
    const Symbol within = axis(4);
    while (!depth.empty()) {
      depth.erase(depth.begin());
      const int64_t length = element_count(depth).constant().value_or(0);
      if (length < 2) continue;
      Facts facts = k_.facts();
      facts.assume_in_range(within, 0, length);
      const std::optional<Dim> stride =
          facts.simplify(position.substitute(kStep, Dim(kStep) * length + within)).stride(within);
      // Narrow elements are read a word at a time.
      if (stride && (*stride == 1 || element_.bytes() >= graph::kWordBytes)) return length;
    }
    return std::nullopt;
  }

 private:
  bool is_stored() const { return origin_ && !origin_->type.is_quantized(); }
  bool streams_by_words() const {
    const Index at = facts_.simplify(origin_->type.panel_index(origin_->index));
    return at[2] == kStep && !at[0].depends_on(kStep) && !at[0].depends_on(kLane) &&
           !at[1].depends_on(kStep) && facts_.simplify(mod(at[1], kPanelWidth)) == kLane;
  }
  Index stored_index() const { return origin_->type.stored_index(origin_->index); }

  std::optional<int64_t> stride(Symbol along) const {
    const std::optional<Dim> stride =
        k_.position({origin_->buffer, facts_.simplify(stored_index())}).stride(along);
    return stride ? stride->constant() : std::nullopt;
  }

  Kernel& k_;
  Facts facts_;
  ElementType element_;
  std::optional<Kernel::Origin> origin_;
};

}  // namespace

MatmulOperands::MatmulOperands(const Kernel& k, const graph::Op& dot)
    : dot(dot),
      axes(k.source, dot),
      batches(element_count(axes.batch)),
      rows(element_count(axes.rows)),
      columns(element_count(axes.columns)),
      depth(element_count(axes.depth)) {}

std::pair<Index, Index> MatmulOperands::indices_of(const Dim& batch, const Dim& row) const {
  const auto line = axes.rows.begin() + axes_of_lines_;
  const Index outer =
      delinearize(first_batch_ + batch, join(axes.batch, {axes.rows.begin(), line}));
  const auto rows_begin = outer.end() - axes_of_lines_;
  return {{outer.begin(), rows_begin},
          join({rows_begin, outer.end()}, delinearize(first_row_ + row, {line, axes.rows.end()}))};
}

MatmulOperands::Place MatmulOperands::left(const Dim& batch, const Dim& row,
                                           const Dim& step) const {
  const auto [of_batch, of_row] = indices_of(batch, row);
  return {dot.operands[0], axes.lhs_index(of_batch, of_row, delinearize(step, axes.depth))};
}

MatmulOperands::Place MatmulOperands::right(const Dim& batch, const Dim& step,
                                            const Dim& column) const {
  return {dot.operands[1], axes.rhs_index(indices_of(batch, 0).first, delinearize(step, axes.depth),
                                          delinearize(column, axes.columns))};
}

Index MatmulOperands::result_index(const Dim& batch, const Dim& row, const Dim& column) const {
  const auto [of_batch, of_row] = indices_of(batch, row);
  return join(join(of_batch, of_row), delinearize(column, axes.columns));
}

Dim MatmulOperands::right_batch(const Dim& batch) const {
  return linearize(indices_of(batch, 0).first, axes.batch);
}

MatmulOperands MatmulOperands::by_lines() const {
  MatmulOperands lines = *this;
  lines.axes_of_lines_ = graph::long_axes(axes.rows).back();
  lines.rows = axes.rows[lines.axes_of_lines_];
  lines.batches =
      batches * element_count({axes.rows.begin(), axes.rows.begin() + lines.axes_of_lines_});
  return lines;
}

MatmulOperands MatmulOperands::with_batches(const Dim& first, const Dim& count) const {
  MatmulOperands part = *this;
  part.first_batch_ = first;
  part.batches = count;
  return part;
}

MatmulOperands MatmulOperands::with_rows(const Dim& first, const Dim& count) const {
  MatmulOperands part = *this;
  part.first_row_ = first;
  part.rows = count;
  return part;
}

std::optional<graph::CodedWeight> find_coded_panels(const Kernel& k, const graph::Op& dot) {
  std::optional<graph::CodedWeight> coded =
      find_coded_weight(k.source, dot, [&](graph::Value x) { return k.definition(x); });
  if (!coded) return std::nullopt;
  const graph::Type& stored = k.type_of(coded->bytes.tensor);
  return stored.layout.interleave > 1 && coded->streams_through(stored) ? coded : std::nullopt;
}

plan::ProductProblem describe_product(Kernel& k, const MatmulOperands& operands,
                                      std::optional<graph::Value> hidden) {
  using Probe = OperandProbe;
  const Probe left(k, operands, operands.left(Probe::kBatch, Probe::kRow, Probe::kStep));
  const Probe right(
      k, operands,
      operands.right(Probe::kBatch, Probe::kStep, Dim(Probe::kPanel) * kPanelWidth + kLane));
  AccessTracer epilogue(k, hidden ? k.type_of(*hidden).shape : k.fusion.domain);
  hidden ? epilogue.read(*hidden, graph::own_index(k.type_of(*hidden).shape))
         : epilogue.read_results();
  plan::ProductProblem problem = {
      .batches = operands.batches,
      .rows = operands.rows,
      .columns = operands.columns,
      .depth = operands.depth,
      .accumulator = accumulator_type(k.type_of(operands.dot.results[0]).element),
      .left = left.describe(Probe::kRow),
      .right = right.describe(kLane),
      .even_steps = left.even_steps(operands.axes.depth),
      .right_has_panels = right.is_packed(),
      .right_fills_panels = right.fills_panels(),
      .epilogue_work = epilogue.accesses().work(),
      .most_rows = k.facts().interval(operands.rows).high,
      .location = operands.dot.location};
  if (!problem.left.free_stride && graph::long_axes(operands.axes.rows).size() > 1) {
    const MatmulOperands lines = operands.by_lines();
    const Probe in_line(k, lines, lines.left(Probe::kBatch, Probe::kRow, Probe::kStep));
    if (in_line.describe(Probe::kRow).free_stride) problem.line = lines.rows;
    problem.lines = lines.batches;
  }
  if (const std::optional<graph::CodedWeight> coded = find_coded_panels(k, operands.dot)) {
    problem.right = {Operand::Coded, coded->codes};
    problem.right_has_panels = problem.right_fills_panels = true;
  }
  // Quantized panels suit the right side alone. On the left, their elements are decoded.
  if (problem.left.source == Operand::Quantized && left.is_packed())
    problem.left.source = Operand::Computed;
  return problem;
}

}  // namespace tenon::lower
