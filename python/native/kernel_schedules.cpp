#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "kernel/schedule/plan.h"
#include "kernel_bindings.h"
#include "signals.h"

namespace nb = nanobind;

namespace tenon::python {
namespace {

using namespace kernel;
using kernel::Tensor;
using Refs = const std::vector<Ref>&;
using Text = const std::string&;

void define_stage(nb::module_& m) {
  nb::enum_<Tail>(m, "Tail")
      .value("guard", Tail::Guard)
      .value("peel", Tail::Peel)
      .value("overlap", Tail::Overlap);
  nb::class_<Ref>(m, "Ref").def(nb::init<const Tensor&>()).def(nb::init<std::string>());
  nb::class_<Stage>(m, "Stage")
      .def("name", &Stage::name)
      .def("loops", &Stage::loops)
      .def("loop", [](const Stage& s, Text name) { return s.loop(name, here()); })
      .def("split", [](Stage& s, const Axis& axis, int64_t factor,
                       Tail tail) { return s.split(axis, factor, tail, here()); })
      .def("split_into", [](Stage& s, const Axis& axis, int64_t parts,
                            Tail tail) { return s.split_into(axis, parts, tail, here()); })
      .def("tile", [](Stage& s, const Axis& x, const Axis& y, int64_t x_factor, int64_t y_factor,
                      Tail tail) { return s.tile(x, y, x_factor, y_factor, tail, here()); })
      .def("fuse", [](Stage& s, const std::vector<Axis>& axes) { return s.fuse(axes, here()); })
      .def("reorder", [](Stage& s, const std::vector<Axis>& axes) { s.reorder(axes, here()); })
      .def("vectorize", [](Stage& s, const Axis& axis) { s.vectorize(axis, here()); })
      .def("unroll",
           [](Stage& s, const Axis& axis, int64_t factor) { s.unroll(axis, factor, here()); })
      .def("parallel", [](Stage& s, const Axis& axis) { s.parallel(axis, here()); })
      .def("pipeline",
           [](Stage& s, const Axis& axis, int64_t interval) { s.pipeline(axis, interval, here()); })
      .def("prefetch", [](Stage& s, const Ref& tensor, const Axis& axis,
                          int64_t distance) { s.prefetch(tensor, axis, distance, here()); })
      .def("compute_at", [](Stage& s, const Stage& consumer,
                            const Axis& axis) { s.compute_at(consumer, axis, here()); })
      .def("store_at", [](Stage& s, const Stage& consumer,
                          const Axis& axis) { s.store_at(consumer, axis, here()); })
      .def("compute_root", [](Stage& s) { s.compute_root(here()); })
      .def("store_root", [](Stage& s) { s.store_root(here()); })
      .def("compute_inline", [](Stage& s) { s.compute_inline(here()); })
      .def("store_in_panels",
           [](Stage& s, int axis, int64_t width) { s.store_in_panels(axis, width, here()); });
}

void define_schedule(nb::module_& m) {
  nb::enum_<Partition>(m, "Partition")
      .value("complete", Partition::Complete)
      .value("block", Partition::Block)
      .value("cyclic", Partition::Cyclic);
  nb::class_<Schedule>(m, "Schedule")
      .def("__init__",
           [](Schedule* self, const std::vector<Argument>& inputs,
              const std::vector<Tensor>& outputs) { new (self) Schedule(inputs, outputs, here()); })
      .def("copy", [](const Schedule& s) { return s; })
      .def("__str__", [](const Schedule& s) { return to_string(s); })
      .def("stage", [](const Schedule& s, const Ref& tensor) { return s.stage(tensor, here()); })
      .def("stages", &Schedule::stages)
      .def("are_tensors",
           [](const Schedule& s) {
             std::vector<bool> inputs;
             for (const Expr& input : s.state().plan.inputs)
               inputs.push_back(input->array != nullptr);
             return inputs;
           })
      .def("port_types", &Schedule::port_types)
      .def("cache_read", [](Schedule& s, const Ref& tensor,
                            Refs readers) { return s.cache_read(tensor, readers, here()); })
      .def("cache_write",
           [](Schedule& s, const Ref& tensor) { return s.cache_write(tensor, here()); })
      .def("rfactor", [](Schedule& s, const Ref& tensor, const Axis& axis,
                         int position) { return s.rfactor(tensor, axis, position, here()); })
      .def("reuse_at", [](Schedule& s, const Ref& tensor, const Ref& consumer, const Axis& axis,
                          Text name) { return s.reuse_at(tensor, consumer, axis, name, here()); })
      .def("buffer_at", [](Schedule& s, const Ref& tensor,
                           const Axis& axis) { return s.buffer_at(tensor, axis, here()); })
      .def("partition",
           [](Schedule& s, const Ref& tensor, Partition kind, int dimension, int64_t factor) {
             s.partition(tensor, kind, dimension, factor, here());
           })
      .def("stream", [](Schedule& s, const Ref& tensor, int64_t depth,
                        Refs reader) { s.stream(tensor, depth, reader, here()); })
      .def("quantize",
           [](Schedule& s, Refs tensors, const Type& dtype) { s.quantize(tensors, dtype, here()); })
      .def("downsize",
           [](Schedule& s, Refs tensors, const Type& dtype) { s.downsize(tensors, dtype, here()); })
      .def("steps", &Schedule::steps)
      .def("replay", [](Schedule& s, Text steps) { s.replay(steps, here()); });
}

// For what takes long. Another thread may change the schedule meanwhile.
auto on_copy_without_gil(const Schedule& given, const auto& work) {
  const Schedule copy = given;  // NOLINT(performance-unnecessary-copy-initialization)
  const PollScope polling(signal_poll());
  const nb::gil_scoped_release release;
  return work(copy);
}

void define_building(nb::module_& m) {
  nb::class_<CallTarget>(m, "CallTarget").def("__init__", [](CallTarget* self, Text name) {
    new (self) CallTarget{name};
  });
  m.def("as_call_target", [](const Schedule& s, Text name, bool chooses) {
    return on_copy_without_gil(
        s, [&](const Schedule& copy) { return as_call_target(copy, {name, chooses}); });
  });
  m.def("auto_schedule", [](const Schedule& s, Text target) {
    return on_copy_without_gil(s,
                               [&](const Schedule& copy) { return auto_schedule(copy, target); });
  });
  m.def("build", [](const Schedule& given, Text name, bool chooses, bool counts, Artifact artifact,
                    std::vector<std::string> targets, Text max_isa, bool debug_info) {
    const std::string output = on_copy_without_gil(given, [&](const Schedule& s) {
      return build(s, {name, chooses, counts},
                   {.targets = std::move(targets), .max_isa = max_isa, .debug_info = debug_info},
                   artifact);
    });
    return nb::bytes(output.data(), output.size());
  });
  m.def("tune", [](const Schedule& given, double seconds, const Sizes& sizes, int threads,
                   uint64_t seed, nb::handle report) {
    const Where where = here();
    const auto progress = [report](double elapsed, int trials, double best) {
      const nb::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      report(elapsed, trials, best);
    };
    return on_copy_without_gil(given, [&](const Schedule& s) {
      return tune(s, {seconds, sizes, threads, seed, progress}, where);
    });
  });
  m.def("measure_ranges",
        [](const Schedule& s,
           const std::vector<std::pair<std::vector<int64_t>, std::vector<double>>>& given) {
          std::vector<Sample> samples;
          for (const auto& [shape, elements] : given) samples.push_back({shape, elements});
          const auto ranges = on_copy_without_gil(s, [&, where = here()](const Schedule& copy) {
            return measure_ranges(copy, samples, where);
          });
          nb::list rows;
          for (const TensorRange& each : ranges) {
            rows.append(nb::make_tuple(each.name, each.dtype, each.low, each.high,
                                       each.integer_bits, each.largest_error, each.rms_error));
          }
          return rows;
        });
  m.def("emit_hls", [](const Schedule& s, Text name, const Sizes& sizes, Text part,
                       double clock_ns) {
    const HlsProject project = on_copy_without_gil(s, [&, where = here()](const Schedule& copy) {
      return emit_hls(copy, {name, sizes, part, clock_ns}, where);
    });
    nb::list buffers, inputs, loops;
    for (const auto& each : project.report.buffers)
      buffers.append(nb::make_tuple(each.name, each.kind, each.bits));
    for (const auto& each : project.report.inputs)
      inputs.append(nb::make_tuple(each.name, each.elements, each.reads));
    for (const auto& each : project.report.loops)
      loops.append(
          nb::make_tuple(each.name, each.requested_interval, each.estimated_interval, each.limit));
    return nb::make_tuple(project.name, project.ports, project.files, buffers, inputs, loops);
  });
}

}  // namespace

void define_schedules(nb::module_& module) {
  define_stage(module);
  define_schedule(module);
  define_building(module);
}

}  // namespace tenon::python
