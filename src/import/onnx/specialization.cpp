#include "import/onnx/specialization.h"

#include <algorithm>

#include "graph/entry_check.h"

namespace tenon::onnx {
namespace {

// One pass over the model, with what those before have found of the inputs' sizes.
class Round {
 public:
  Round(const syntax::Model& model, const OpTable& ops, graph::Entry& entry, Guide& guide,
        SourceFile& file, graph::Module& module)
      : graph_(model.graph),
        entry_(entry),
        module_(module),
        function_{entry.name},
        translator_(model, ops, file, module, function_, sizes_, guide) {
    for (const graph::SizeBinding& size : entry.sizes) {
      sizes_.add_dimension(size.symbol);
      translator_.stages().symbols.names[size.symbol] = size.name;
    }
    translator_.declare_main(entry.inputs);
  }

  Exprs translate() {
    for (const graph::EntryCheck& check : entry_.checks) {
      const auto complain = [&] {
        return Sizes::Complaint{check.message, check.details, check.is_assumption};
      };
      if (!sizes_.require_nonnegative(check.nonnegative, complain))
        throw Misfit("no inputs fit the model: " + graph::describe(check), translator_.file());
    }
    checks_before_ = sizes_.checks().size();
    return translator_.inline_main();
  }

  // Hands what it has found to the next round, which then knows it from its first node on.
  bool teach() const {
    const auto is_measured = [&](const Dim& dim) { return translator_.is_measured(dim); };
    if (sizes_.solutions().empty() &&
        std::ranges::all_of(std::span(sizes_.checks()).subspan(checks_before_), is_measured,
                            &graph::EntryCheck::nonnegative))
      return false;
    sizes_.resolve(entry_.inputs, entry_.sizes);
    entry_.checks.clear();
    for (graph::EntryCheck check : sizes_.checks()) {
      entry_.assumes_shapes |= check.is_assumption && !sizes_.solutions().empty();
      check.nonnegative = sizes_.resolve(check.nonnegative);
      for (Dim& detail : check.details) detail = sizes_.resolve(detail);
      if (std::ranges::none_of(join(check.details, {check.nonnegative}), is_measured))
        entry_.checks.push_back(std::move(check));
    }
    return true;
  }

  void finish(const Exprs& results) {
    function_.body.results = values_of(results);
    entry_.results = declare_results(graph_, results, translator_);
    entry_.checks.clear();
    translator_.random().add_globals(entry_, module_);
    std::move(translator_.stages()).add_entries(entry_);
  }

  void finish_as_stub(const std::string& reason) {
    translator_.stages().empty_open_stage();
    finish(placeholder_results(graph_, translator_.builder()));
    module_.entries.back().checks.push_back({-1, reason, {}, true});
  }

 private:
  const syntax::Graph& graph_;
  graph::Entry& entry_;
  graph::Module& module_;
  graph::Function function_;
  Sizes sizes_;
  Translator translator_;
  size_t checks_before_ = 0;
};

// Whether some call might get past the error.
bool is_avoidable(const Error& error, const Guide& guide) {
  return guide.has_guessed_structure || dynamic_cast<const Undecided*>(&error) ||
         (guide.has_guessed && dynamic_cast<const Misfit*>(&error));
}

}  // namespace

Specialization specialize(const syntax::Model& model, const OpTable& ops, const std::string& name,
                          Calls calls, bool side, SourceFile& file, graph::Module& module) {
  Guide guide = {calls.example.sizes, side};
  graph::Entry entry = declare_inputs(model.graph, calls, {&file}, module, guide);
  entry.name = name;
  const auto made = [&](Specialization::Kind kind) {
    return Specialization{kind, guide.choices, guide.has_forked};
  };
  if (const syntax::Declaration* input = input_of_unknown_rank(model.graph, calls)) {
    Round(model, ops, entry, guide, file, module)
        .finish_as_stub(fmt::format("the input '{}' declares no shape", input->name));
    return made(Specialization::Stub);
  }
  const uint32_t size_count = module.size_count;
  const size_t origin_count = file.origins.size();
  for (int count = 1;; ++count) {
    Round round(model, ops, entry, guide, file, module);
    Exprs results;
    try {
      results = round.translate();
    } catch (const Error& error) {
      if (!is_avoidable(error, guide)) throw;
      round.finish_as_stub(error.message());
      return made(Specialization::Stub);
    }
    // What only the other branch of a merged decoder reads is given as a dummy.
    if (guide.has_forked && calls.ignored.empty() && !guide.unread_inputs.empty()) {
      calls.ignored = guide.unread_inputs;
      return specialize(model, ops, name, calls, side, file, module);
    }
    if (count == kMaxRounds || !round.teach()) {
      round.finish(results);
      return made(Specialization::Whole);
    }
    module.size_count = size_count;
    file.origins.resize(origin_count);
  }
}

}  // namespace tenon::onnx
