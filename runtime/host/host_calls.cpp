#include "runtime/host/host_calls.h"

#include <algorithm>
#include <bit>

#include "runtime/host/dlpack.h"
#include "runtime/loader/validate.h"

namespace tenon::runtime {
namespace {

using schema::ValueKind;

constexpr int32_t kFailed = -1;

static_assert(static_cast<int>(ValueKind::ResultTensor) == TENON_RESULT_TENSOR);

constinit Callee own_fail = {
    {abi::kFailFunction, [](void*, const tenon_value*, size_t, tenon_value*) { return 1; }}};

// An integer serves where a float is wanted, but not the other way round.
bool convert_result(const tenon_value& result, tenon_kind wanted, int64_t& word) {
  word = result.integer;
  if (result.kind == wanted && wanted != TENON_NOTHING) [[likely]]
    return true;
  word = 0;
  if (result.kind == TENON_NOTHING || wanted == TENON_NOTHING) return true;
  if (result.kind == TENON_INTEGER && wanted == TENON_REAL) {
    word = std::bit_cast<int64_t>(static_cast<double>(result.integer));
  } else if (result.kind == TENON_UNSIGNED && wanted == TENON_REAL) {
    word = std::bit_cast<int64_t>(static_cast<double>(result.unsigned_integer));
  } else {
    word = result.integer;
  }
  return result.kind < TENON_REAL;
}

Status failed_check(std::span<const tenon_value> pieces) {
  Text message;
  for (const tenon_value& piece : pieces) {
    if (piece.kind == TENON_STRING) message << piece.string;
    if (piece.kind == TENON_INTEGER) message << piece.integer;
  }
  return {TENON_CHECK_FAILED, message.view()};
}

[[gnu::cold, gnu::noinline]] int32_t report(HostState& state, const HostCalls::Site& site,
                                            const tenon_value* arguments, int code,
                                            tenon_value result) {
  if (site.callee == &own_fail) {
    state.fail(failed_check({arguments, site.arguments.size()}));
    return kFailed;
  }
  if (code == 0) {
    result.string = result.kind == TENON_REAL ? "it returned a float, expected an integer"
                                              : "it returned something else, expected a number";
    result.kind = TENON_STRING;
  }
  state.fail(callee_failure(site.location, *site.callee, code, result));
  return kFailed;
}

// `arguments` and `tensors` each have room for all of the site's.
int32_t unpack_and_call(HostState& state, const HostCalls::Site& site, int64_t* words,
                        tenon_value* arguments, tenon_dl_tensor* tensors) {
  int64_t* next = words + 1;
  for (size_t k = 0; k < site.arguments.size(); ++k) {
    const tenon_value& model = site.arguments[k];
    tenon_value& value = arguments[k];
    value.kind = model.kind;
    if (model.kind < TENON_STRING) [[likely]] {
      value.integer = *next++;
    } else if (model.kind == TENON_STRING) {
      value.string = model.string;
    } else {
      tensors[k] = *model.tensor;
      tensors[k].data = reinterpret_cast<void*>(*next++);
      tensors[k].shape = std::exchange(next, next + tensors[k].ndim);
      value.tensor = &tensors[k];
    }
  }
  tenon_value result = {TENON_NOTHING};
  const tenon_host_function& function = site.callee->function;
  const int code = function.call(function.user, arguments, site.arguments.size(), &result);
  // Nobody knows how long a callee takes.
  if (code == 0 && convert_result(result, site.result, words[0])) return state.watch.poll();
  return report(state, site, arguments, code, result);
}

// Only JAX's plugin takes so many: the operands of a shard_map, or of a callback.
[[gnu::noinline]] int32_t call_with_heap(HostState& state, const HostCalls::Site& site,
                                         int64_t* words) {
  Heap heap;
  std::span<tenon_value> arguments;
  std::span<tenon_dl_tensor> tensors;
  if (heap.allocate(site.arguments.size(), arguments).failed() ||
      heap.allocate(site.arguments.size(), tensors).failed()) {
    state.fail(Status::out_of_memory());
    return kFailed;
  }
  return unpack_and_call(state, site, words, arguments.data(), tensors.data());
}

}  // namespace

HostCalls::~HostCalls() {
  for (const Site& site : sites_) {
    if (site.holds_reference) release(site.callee);
  }
}

Status HostCalls::resolve(const schema::Variant& variant) {
  if (variant.host_calls() == nullptr) return {};
  TENON_TRY(heap_.allocate(variant.host_calls()->size(), sites_));
  for (size_t i = 0; i < sites_.size(); ++i) {
    const schema::HostCall& call = *variant.host_calls()->Get(i);
    if (call.result() < ValueKind::Nothing || call.result() > ValueKind::Real) {
      return damaged("a host call is inconsistent");
    }
    Site& site = sites_[i];
    const std::string_view name = call.name()->c_str();
    if (name == abi::kFailFunction) site.callee = &own_fail;
    for (const Site& earlier : sites_.first(site.callee == nullptr ? i : 0)) {
      if (earlier.holds_reference && name == earlier.callee->function.name) {
        site.callee = earlier.callee;
      }
    }
    if (site.callee == nullptr) {
      TENON_TRY(look_up(name, site.callee));
      site.holds_reference = true;
    }
    site.result = static_cast<tenon_kind>(call.result());
    site.location = call.location()->c_str();
    TENON_TRY(heap_.allocate(call.arguments()->size(), site.arguments));
    for (size_t k = 0; k < site.arguments.size(); ++k) {
      TENON_TRY(describe(*call.arguments()->Get(k), site.arguments[k]));
    }
  }
  return {};
}

Status HostCalls::describe(const schema::HostArgument& argument, tenon_value& value) {
  if (argument.kind() <= ValueKind::Nothing || argument.kind() > ValueKind::MAX) {
    return damaged("an argument of a host call is of no known kind");
  }
  value.kind = static_cast<tenon_kind>(argument.kind());
  value.string = argument.text()->c_str();
  if (value.kind < TENON_TENSOR) return {};
  std::span<tenon_dl_tensor> tensor;
  TENON_TRY(heap_.allocate(1, tensor));
  value.tensor = tensor.data();
  return to_dlpack({argument.text()->c_str(), argument.rank()}, tensor[0]);
}

void HostState::fail(Status status) {
  tenon_status* mine = status.release();
  tenon_status* none = nullptr;
  if (!failure_.compare_exchange_strong(none, mine)) tenon_status_free(mine);
}

int32_t call_host(const abi::Env* env, int64_t* words) {
  HostState& state = *static_cast<HostState*>(env->host);
  const auto number = static_cast<uint64_t>(words[0]);
  if (state.has_failed() || number >= state.sites.size()) return kFailed;
  const HostCalls::Site& site = state.sites[number];

  if (site.arguments.size() > abi::kMostHostArguments) return call_with_heap(state, site, words);
  tenon_value arguments[abi::kMostHostArguments];
  tenon_dl_tensor tensors[abi::kMostHostArguments];
  return unpack_and_call(state, site, words, arguments, tensors);
}

int32_t poll_host(const abi::Env* env) {
  auto* state = static_cast<HostState*>(env->host);
  if (state == nullptr) return 0;
  return state->has_failed() ? kFailed : state->watch.poll();
}

Status describe_imports(const schema::Variant& variant, Heap& heap, tenon_module_info& info) {
  if (variant.host_calls() == nullptr) return {};
  std::span<const char*> names;
  TENON_TRY(heap.allocate(variant.host_calls()->size(), names));
  info.imports = names.data();
  for (const schema::HostCall* call : *variant.host_calls()) {
    const std::string_view name = call->name()->c_str();
    if (name == abi::kFailFunction || std::ranges::count(names.first(info.import_count), name) > 0)
      continue;
    names[info.import_count++] = call->name()->c_str();
  }
  return {};
}

}  // namespace tenon::runtime
