// emit_hls: the files of a Vitis HLS project.

#include "codegen/hls/design.h"
#include "kernel/places.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

std::string write_script(const hls::Design& design) {
  const HlsOptions& options = design.options;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  if (options.part.empty() || !std::ranges::all_of(options.part, is_plain))
    fail({}, "'{}' is not the name of a part", options.part);
  if (!(options.clock_ns > 0)) fail({}, "the clock's period is {} ns", options.clock_ns);
  return fmt::format(
      "# vitis_hls -f {0}.tcl\nopen_project -reset {0}_project\nset_top {0}\nadd_files "
      "{0}.cpp\nadd_files -tb {0}_test.cpp\n"
      "foreach data [glob -nocomplain *.hex] {{ add_files -tb $data }}\nopen_solution -reset "
      "solution\nset_part {1}\n"
      "create_clock -period {2}\ncsim_design\ncsynth_design\nexit\n",
      design.top, options.part, options.clock_ns);
}

}  // namespace

HlsProject emit_hls(const Schedule& schedule, const HlsOptions& options, const Where& where) {
  return located(where, [&] {
    return on_own_thread([=] {
      const hls::Design design(schedule.state().plan, options);
      HlsProject project = {.name = design.top,
                            .source = hls::write_source(design),
                            .report = hls::make_report(design)};
      for (const Allocate& port : join(design.inputs, design.outputs))
        project.ports.push_back(design.name(*port.array));
      const std::string preamble =
          project.source.substr(0, project.source.find("#include <cassert>"));
      project.files = {
          {design.top + ".cpp", project.source},
          {design.top + ".h", "#pragma once\n\n" + preamble + hls::write_prototype(design) + ";\n"},
          {design.top + "_test.cpp", hls::write_test_bench(design)},
          {design.top + ".tcl", write_script(design)},
          {design.top + "_report.txt", to_string(project.report)}};
      return project;
    });
  });
}

std::string to_string(const HlsReport& report) {
  std::string text = "Buffers\n";
  for (const HlsReport::Buffer& buffer : report.buffers)
    text += fmt::format("  {:24} {:14} {:>10} bits\n", buffer.name, buffer.kind, buffer.bits);
  text += "Inputs\n";
  for (const HlsReport::Input& input : report.inputs) {
    text += fmt::format(
        "  {:24} {} elements, {}\n", input.name, input.elements,
        input.reads ? fmt::format("at most {} reads", *input.reads) : "reads that depend on data");
  }
  text +=
      "Initiation intervals (an estimate from ports and recurrences; no synthesis tool has run)\n";
  for (const HlsReport::Loop& loop : report.loops) {
    text +=
        fmt::format("  {:24} {} requested, {} estimated{}{}\n", loop.name, loop.requested_interval,
                    loop.estimated_interval, loop.limit.empty() ? "" : ": ", loop.limit);
  }
  return text;
}

}  // namespace tenon::kernel
