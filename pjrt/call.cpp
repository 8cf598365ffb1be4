#include "pjrt/call.h"

#include <cstring>
#include <utility>

#include "import/stablehlo/entry/jax_functions.h"
#include "pjrt/shared_sum.h"

namespace tenon::pjrt {
namespace {

using exchanges::bytes_of;

// A thread's place in the innermost call that it is running. It is a Job of libraries/exchanges.h.
class Place {
 public:
  Place(Call& call, int rank, Mail* mail)
      : call(call), rank_(rank), mail_(mail), outer_(std::exchange(innermost, this)) {}
  Place(const Place&) = delete;
  ~Place() { innermost = outer_; }

  static Place& get() {
    if (innermost == nullptr) fail({}, "only a program that JAX is running may call it");
    return *innermost;
  }

  int rank() const { return rank_; }
  int size() const { return call.program.ranks(); }

  Mail& mail() const {
    if (mail_ == nullptr) fail({}, "a collective is outside any shard_map");
    return *mail_;
  }
  void exchange(const exchanges::Transfers& sends, const exchanges::Transfers& receives) const {
    mail().exchange(rank_, sends, receives);
  }

  Call& call;

 private:
  static inline thread_local Place* innermost = nullptr;

  const int rank_;
  Mail* const mail_;
  Place* const outer_;
};

void give_rank(const tenon_dl_tensor& result, int64_t) {
  const uint32_t rank = Place::get().rank();
  exchanges::require(bytes_of(result).size() == sizeof rank, "its result is not a 32-bit scalar");
  std::memcpy(result.data, &rank, sizeof rank);
}

// The arguments of kLaunchFunction.
class Launch {
 public:
  Launch(Call& call, std::span<const tenon_value> arguments)
      : call_(call),
        code_(call.program.code_for_ranks()),
        number_(detail::unpack<size_t>(arguments, arguments.size() - 1)),
        places_(static_cast<const int32_t*>(arguments[0].tensor->data)),
        inputs_(arguments.subspan(1)),
        results_(std::ranges::find(arguments, TENON_RESULT_TENSOR, &tenon_value::kind),
                 arguments.end()) {}

  void run() const {
    run_on_ranks(call_.program.ranks(), code_.has_collectives(), call_.outcome,
                 [&](int rank, Mail* mail) { run_rank(rank, mail); });
    if (call_.outcome.has_stopped()) fail({}, "a device has stopped the call");
  }

 private:
  void run_rank(int rank, Mail* mail) const {
    const tenon_function_info& body = code_.info().functions[number_];
    std::vector<tenon_tensor> inputs(body.input_count);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const tenon_port_info& port = body.inputs[i];
      inputs[i] = {port.dtype, port.rank, port.shape, shard(inputs_[i], i, rank).data};
    }
    std::vector<tenon_buffer> results(body.result_count);
    std::vector<std::unique_ptr<Storage>> unwanted;
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = shard(results_[i], inputs.size() + i, rank);
      if (results[i].data == nullptr)
        results[i].data =
            unwanted.emplace_back(std::make_unique<Storage>(results[i].bytes))->data();
    }
    const LoadedCode::Lease lease(code_);
    call_.run(lease.context, number_, inputs, results, rank, mail);
  }

  // It has no data if another rank gives it.
  tenon_buffer shard(const tenon_value& stack, size_t port, int rank) const {
    const int32_t* row = places_ + port * (1 + call_.program.ranks());
    const exchanges::Bytes all = bytes_of(*stack.tensor);
    const size_t bytes = all.size() / row[0];
    return {row[1 + rank] < 0 ? nullptr : all.data() + row[1 + rank] * bytes, bytes};
  }

  Call& call_;
  LoadedCode& code_;
  const size_t number_;
  const int32_t* const places_;
  const std::span<const tenon_value> inputs_, results_;
};

std::string own_name(std::string_view name) { return std::string(stablehlo::kJaxPrefix) += name; }

}  // namespace

void Call::run(tenon_context* context, size_t function, std::span<const tenon_tensor> inputs,
               std::span<const tenon_buffer> results, int rank, Mail* mail) {
  const Place place(*this, rank, mail);
  const auto should_stop = [](void* user) { return static_cast<Outcome*>(user)->should_stop(); };
  tenon_context_set_interrupt(context, {should_stop, &outcome});
  outcome.check(tenon_context_call(context, function, inputs.data(), inputs.size(), results.data(),
                                   results.size()));
  tenon_context_set_interrupt(context, {});
}

void register_host_functions() {
  using namespace exchanges;
  register_function(stablehlo::kLaunchFunction, [](std::span<const tenon_value> arguments) {
    Launch(Place::get().call, arguments).run();
  });
  register_function(own_name("sum"), [](const tenon_dl_tensor& x, const tenon_dl_tensor& result,
                                        std::string_view groups) {
    const Place& place = Place::get();
    shared_sum(place.mail(), place.rank(), own_group(place, groups), x, result);
  });
  register_function(own_name("rank"), give_rank);
  register_function(own_name("all_gather"), Collective<Place, all_gather>());
  register_function(own_name("all_to_all"), Collective<Place, all_to_all>());
  register_function(own_name("broadcast"), Collective<Place, broadcast>());
  register_function(own_name("permute"), Collective<Place, permute>());
}

bool uses_mail(std::string_view name) {
  return name.starts_with(stablehlo::kJaxPrefix) && name != stablehlo::kLaunchFunction &&
         name != own_name("rank");
}

Caller current_caller() {
  const Place& place = Place::get();
  return {place.call.program.callbacks_key(), place.call.devices[place.rank()]->id};
}

}  // namespace tenon::pjrt
