// A group of transforms, one in each lane, is copied into scratch and decimated in frequency there:
// in place and depth first, so that all but the first pass stay in the first-level cache. That
// leaves the digits of each frequency reversed. An inverse transform swaps each number's parts.
#include <algorithm>
#include <map>
#include <utility>

#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/butterfly.h"
#include "lower/generators.h"
#include "lower/items_in_lanes.h"
#include "lower/looped_butterfly.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using graph::Fourier;

class FourierWriter {
 public:
  FourierWriter(Kernel& k, const graph::Op& op, const plan::FourierPlan& plan)
      : k_(k),
        op_(op),
        plan_(plan),
        kind_(op.as<Fourier>()->kind),
        given_(k.type_of(op.operands[0]).shape),
        made_(k.type_of(op.results[0]).shape),
        period_(k.type_of(op.operands.back()).shape[0].offset()),
        length_(kind_ >= Fourier::FromReal ? period_ / 2 : period_) {
    work_ =
        k.scratch("work", k.type_of(op.results[0]).element, {line_of(length_) + 1, 2, plan.lanes});
    places_ = k.scratch("places", kU32, {length_ + 1});
    for (const int64_t radix : plan.radices) {
      if (radix <= plan::FourierPlan::kLargestUnrolledRadix) continue;
      looped_.try_emplace(radix, k, radix,
                          loops::Type{k.type_of(op.results[0]).element, plan.lanes});
    }
  }

  void fill_tables() {
    for (const auto& each : looped_)
      each.second.fill_tables(
          [&](const Dim& steps) { return root(steps * (period_ / each.first)); });
  }

  void transform_group(const Index& group) {
    outer_ = group[0];
    group_ = {plan_.lanes, group[plan_.lane_axis / 2] * plan_.lanes, given_[plan_.lane_axis]};
    read_input();
    if (kind_ == Fourier::ToReal) join_halves();
    run_pass(0, 0, 0, length_);
    if (kind_ == Fourier::FromReal) split_halves();
    if (plan_.lane_axis == 0) write_rows();
  }

 private:
  struct Placed {
    Dim position;
    Complex number;
  };
  using Sink = std::function<void(const std::vector<Placed>&)>;

  Index index_of(const Dim& item, const Dim& position) const {
    return plan_.lane_axis == 0 ? Index{item, position, 0} : Index{outer_, position, item};
  }
  Dim line_of(const Dim& position) const {
    return plan_.gap_period ? position + floor_div(position, *plan_.gap_period) : position;
  }
  // Neighbouring real numbers are the parts of a complex one.
  Address part_at(const Dim& part) const {
    return {work_, {line_of(floor_div(part, 2)), mod(part, 2)}};
  }
  Complex load(const Dim& position) {
    const auto part = [&](int which) {
      return math::Expr(k_, load_lanes(k_, {work_, {line_of(position), which}}));
    };
    return {part(0), part(1)};
  }
  void store(const Dim& position, Complex z) {
    store_lanes(k_, {work_, {line_of(position), 0}}, z.re.value());
    store_lanes(k_, {work_, {line_of(position), 1}}, z.im.value());
  }
  // Where the passes have left a frequency. Looking that up costs less than dividing by the
  // radices.
  Dim place_of(const Dim& frequency) {
    return k_.bind_index(k_.load(places_, {frequency}), 0, length_);
  }
  void note_place(const Dim& frequency, const Dim& place) {
    k_.store(places_, {frequency}, k_.index_value(place, kU32));
  }
  Complex root(const Dim& steps) {
    const auto part = [&](int which) {
      return math::Expr(k_, k_.element(op_.operands.end()[which - 2], {steps}));
    };
    return {part(0), part(1)};
  }
  Complex oriented(Complex z) const {
    return kind_ == Fourier::Inverse || kind_ == Fourier::ToReal ? Complex{z.im, z.re} : z;
  }

  // The body gets how many lanes have an item, as a constant if that can be.
  void with_items(const Kernel::IndexedBody& body) {
    const Dim left = group_.count - group_.first, rest = mod(group_.count, plan_.lanes);
    k_.guard(
        {left - plan_.lanes}, [&] { body(plan_.lanes); },
        [&] { k_.guard({rest - 1, left - rest}, [&] { body(rest); }); });
  }

  // Then transposing separates the parts at no cost.
  bool are_interleaved(const graph::Values& parts) const {
    if (parts.size() != 2) return false;
    const std::optional<Kernel::Origin> re = k_.probe(parts[0], graph::own_index(given_)),
                                        im = k_.probe(parts[1], graph::own_index(given_));
    const auto is_moved = [](const graph::Op& op) { return op.is<graph::View, Fourier>(); };
    return re && im && std::ranges::all_of(k_.members.ops, is_moved) && re->buffer == im->buffer &&
           re->type.layout == graph::Layout{} && !re->index.empty() && re->index.back() == 0 &&
           im->index.back() == 1 &&
           std::equal(re->index.begin(), re->index.end() - 1, im->index.begin());
  }

  void read_input() {
    const graph::Values parts(op_.operands.begin(), op_.operands.end() - 2);
    const auto place = [&](const Dim& position, size_t part) {
      return part_at(position * parts.size() + part);
    };
    if (plan_.transposes_input) {
      if (are_interleaved(parts)) {
        return read_into_lanes(
            k_, group_, 2 * given_[1],
            [&](const Dim& item, const Dim& part) {
              Address from = k_.address(parts[0], index_of(item, floor_div(part, 2)));
              from.index.back() = mod(part, 2);
              return Values{k_.load(from)};
            },
            [&](const Dim& part, size_t) { return part_at(part); });
      }
      return read_into_lanes(
          k_, group_, given_[1],
          [&](const Dim& item, const Dim& position) {
            return k_.elements(parts, index_of(item, position));
          },
          place);
    }
    with_items([&](const Dim& active) {
      k_.loop(0, given_[1], [&](const Dim& position) {
        Values read;
        k_.vectorized(plan_.lanes, active, [&](const Dim& lane) {
          read = k_.elements(parts, index_of(group_.first + lane, position));
        });
        for (size_t part = 0; part < read.size(); ++part)
          store_lanes(k_, place(position, part), read[part]);
      });
    });
  }

  // Transforms the `size` numbers from `first`, which make every (length / size)th frequency.
  void run_pass(size_t pass, const Dim& first, const Dim& frequency, int64_t size) {
    const int64_t radix = plan_.radices[pass], stride = size / radix, spacing = length_ / size;
    k_.loop(0, stride, [&](const Dim& j) {
      const auto at = [&](const Dim& i) { return first + j + i * stride; };
      const bool leaves = stride == 1 && plan_.lane_axis != 0 && kind_ != Fourier::FromReal;
      const bool is_looped = radix > plan::FourierPlan::kLargestUnrolledRadix;
      std::vector<Placed> finished;
      const auto read = [&](const Dim& i) { return oriented(load(at(i))); };
      const auto write = [&](const Dim& i, Complex z) {
        z = oriented(stride == 1 || i == 0 ? z : z * root(j * i * (period_ / size)));
        leaves ? finished.push_back({frequency + i * spacing, z}) : store(at(i), z);
        if (stride == 1 && !leaves) note_place(frequency + i * spacing, at(i));
        if (leaves && (is_looped || std::ssize(finished) == radix))
          write_columns(std::exchange(finished, {}));
      };
      is_looped ? looped_.at(radix).run(read, write) : butterfly(radix, read, write);
    });
    if (stride == 1) return;
    k_.loop(0, radix, [&](const Dim& i) {
      run_pass(pass + 1, first + i * stride, frequency + i * spacing, stride);
    });
  }

  // A real signal's spectrum, and that of its pairs as complex numbers, are each made from the
  // other by one formula for each two opposite frequencies. The ends are left to the caller.
  void mix_opposites(const Sink& sink) {
    k_.loop(1, length_ / 2 + 1, [&](const Dim& j) {
      const bool is_forward = kind_ == Fourier::FromReal;
      const auto spectrum = [&](const Dim& frequency) {
        return load(is_forward ? place_of(frequency) : frequency);
      };
      const Complex a = spectrum(j), b = spectrum(length_ - j).conjugate();
      const auto scaled = [&](Complex z) {
        return is_forward ? Complex{z.re * 0.5, z.im * 0.5} : z;
      };
      const Complex even = scaled(a + b);
      const Complex odd = (is_forward ? b - a : a - b) *
                          scaled(is_forward ? root(j) : root(j).conjugate()).times_i();
      sink({{length_ - j, (even - odd).conjugate()}, {j, even + odd}});
    });
  }

  void split_halves() {
    const Sink give = [&](const std::vector<Placed>& made) {
      if (plan_.lane_axis != 0) return write_columns(made);
      for (const auto& [frequency, z] : made) store(place_of(frequency), z);
    };
    note_place(length_, length_);
    const auto [even, odd] = load(0);
    give({{0, {even + odd, even.like(0)}}, {length_, {even - odd, even.like(0)}}});
    mix_opposites(give);
  }

  void join_halves() {
    const math::Expr lowest = load(0).re, highest = load(length_).re;
    store(0, {lowest + highest, lowest - highest});
    mix_opposites([&](const std::vector<Placed>& made) {
      for (const auto& [frequency, z] : made) store(frequency, z);
    });
  }

  // Where lanes are neighbours in the result, finished numbers go straight there.
  void write_columns(const std::vector<Placed>& numbers) {
    with_items([&](const Dim& active) {
      for (const Placed& each : numbers)
        kind_ == Fourier::ToReal ? write_reals(each, active) : write_pairs(each, active);
    });
  }

  void write_reals(const Placed& placed, const Dim& active) {
    k_.vectorized(plan_.lanes, active, [&](const Dim& lane) {
      const auto write_part = [&](int part, math::Expr x) {
        write(index_of(group_.first + lane, 2 * placed.position + part),
              active == 1 ? k_.shuffle({x.value()}, {0}) : x.value());
      };
      write_part(0, placed.number.re);
      write_part(1, placed.number.im);
    });
  }

  void write_pairs(const Placed& placed, const Dim& active) {
    std::vector<int> order;
    for (int lane = 0; lane < plan_.lanes; ++lane)
      order.insert(order.end(), {lane, lane + plan_.lanes});
    const Value pairs = k_.shuffle({placed.number.re.value(), placed.number.im.value()}, order);
    k_.vectorized(2 * plan_.lanes, 2 * active, [&](const Dim& lane) {
      write(join(index_of(group_.first + floor_div(lane, 2), placed.position), {mod(lane, 2)}),
            pairs);
    });
  }

  void write_rows() {
    const bool is_real = kind_ == Fourier::ToReal;
    write_from_lanes(
        k_, group_, made_[1] * (is_real ? 1 : 2),
        [&](const Dim& part) {
          return Address{work_, {line_of(place_of(floor_div(part, 2))), mod(part, 2)}};
        },
        [&](const Dim& item, const Dim& part, Value x) {
          write(is_real ? Index{item, part, 0} : Index{item, floor_div(part, 2), 0, mod(part, 2)},
                x);
        });
  }

  // The fusion's result may be a reshape of the op's.
  void write(const Index& index, Value x) {
    const Shape& stored = k_.fusion.domain;
    k_.store(k_.result(0), stored == made_ ? index : delinearize(linearize(index, made_), stored),
             x);
  }

  Kernel& k_;
  const graph::Op& op_;
  const plan::FourierPlan& plan_;
  const Fourier::Kind kind_;
  const Shape given_, made_;
  const int64_t period_, length_;  // of the roots, and of the complex transform
  loops::BufferId work_{}, places_{};
  std::map<int64_t, LoopedButterfly> looped_;  // by radix
  Dim outer_;
  LaneGroup group_{};
};

}  // namespace

plan::Plan generate_fourier(Kernel& k, const graph::Op& fourier) {
  const graph::Type& given = k.type_of(fourier.operands[0]);
  AccessTracer tracer(k, given.shape);
  for (size_t part = 0; part + 2 < fourier.operands.size(); ++part)
    tracer.read(fourier.operands[part], graph::own_index(given.shape));
  plan::FourierPlan plan = plan::plan_fourier(fourier.as<Fourier>()->kind,
                                              k.type_of(fourier.operands.back()).shape[0].offset(),
                                              tracer.accesses(), k.native_lanes(given.element));
  FourierWriter writer(k, fourier, plan);
  const Dim task = k.split_into_tiles(plan.groups.tasks());
  writer.fill_tables();
  run_task(k, plan.groups, task, [&](const Index& group) { writer.transform_group(group); });
  return plan;
}

}  // namespace tenon::lower
