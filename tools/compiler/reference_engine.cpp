#include "tools/compiler/reference_engine.h"

#include <sys/resource.h>

#include <utility>

#include "embed/reference_module.h"

namespace tenon::tools {
namespace {

std::vector<Signature::Port> ports_of(const std::vector<graph::Port>& ports) {
  std::vector<Signature::Port> result;
  for (const graph::Port& port : ports) {
    result.push_back(
        {port.element,
         fmt::format("{}: {}{}", port.name, to_string(port.element), to_string(port.shape)),
         port.name});
  }
  return result;
}

class ReferenceCall final : public Call {
 public:
  ReferenceCall(ReferenceModule& module, size_t entry, std::vector<Tensor> inputs, bool repeatable)
      : module_(module), entry_(entry), inputs_(std::move(inputs)) {
    if (repeatable) originals_ = inputs_;
  }

  void run() override { results_ = module_.call(entry_, std::exchange(inputs_, {})); }
  void rewind() override { inputs_ = originals_; }
  std::vector<Tensor> take_results() override { return std::move(results_); }

 private:
  ReferenceModule& module_;
  size_t entry_;
  std::vector<Tensor> inputs_, originals_, results_;
};

class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(graph::Module module, std::optional<uint64_t> seed, const tenon_weights* weights)
      : module_(std::move(module), weights, seed) {}

  std::vector<Signature> functions() const override { return signatures_of(module_.entries()); }
  std::string variant_name() const override { return "reference"; }
  int threads() const override { return 1; }

  std::unique_ptr<Call> prepare(size_t function, std::vector<Tensor> inputs,
                                bool repeatable) override {
    return std::make_unique<ReferenceCall>(module_, function, std::move(inputs), repeatable);
  }

 private:
  ReferenceModule module_;
};

}  // namespace

std::unique_ptr<Engine> make_reference_engine(graph::Module module, std::optional<uint64_t> seed,
                                              const tenon_weights* weights) {
  return std::make_unique<ReferenceEngine>(std::move(module), seed, weights);
}

std::vector<Signature> signatures_of(const std::vector<graph::Entry>& entries) {
  std::vector<Signature> signatures;
  for (const graph::Entry& entry : entries) {
    signatures.push_back({entry.name, ports_of(entry.inputs), ports_of(entry.results)});
  }
  return signatures;
}

void limit_heap([[maybe_unused]] uint64_t limit) {
#if !__has_feature(address_sanitizer)  // its shadow memory would count
  rlimit data{};
  getrlimit(RLIMIT_DATA, &data);
  data.rlim_cur = std::min<rlim_t>(data.rlim_cur, limit > 0 ? limit : tenon_memory_available());
  setrlimit(RLIMIT_DATA, &data);
#endif
}

}  // namespace tenon::tools
