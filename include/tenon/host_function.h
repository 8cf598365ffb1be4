// C++ callables as host functions. This needs only the runtime.
//
//   tenon::register_function("distance", [](double x, double y) { return std::hypot(x, y); });
//
// A parameter is an integer, a float, std::string_view or `const tenon_dl_tensor&`; or the only one
// is std::span<const tenon_value>. The result is void, an integer, a float or a tenon_value.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/runtime.h"

namespace tenon {
namespace detail {

// Carries an exception across the generated code.
struct Thrown : tenon_failure {
  std::exception_ptr exception = std::current_exception();
  std::string text;

  explicit Thrown(const char* what) : text(what) {
    message = text.c_str();
    release = destroy;
  }
  static void destroy(tenon_failure* self) { delete static_cast<Thrown*>(self); }
};

template <typename T>
T unpack(std::span<const tenon_value> arguments, size_t position) {
  using Plain = std::remove_cvref_t<T>;
  const tenon_value& value = arguments[position];
  const char* expected = "an integer";
  if constexpr (std::is_same_v<Plain, tenon_dl_tensor>) {
    if (value.kind == TENON_TENSOR || value.kind == TENON_RESULT_TENSOR) return *value.tensor;
    expected = "a tensor";
  } else if constexpr (std::is_arithmetic_v<Plain>) {
    if (value.kind == TENON_INTEGER) return static_cast<T>(value.integer);
    if (value.kind == TENON_UNSIGNED) return static_cast<T>(value.unsigned_integer);
    if (std::is_floating_point_v<T> && value.kind == TENON_REAL) return static_cast<T>(value.real);
    if (std::is_floating_point_v<T>) expected = "a number";
  } else {
    static_assert(!std::is_reference_v<T>, "take a string by value");
    if (value.kind == TENON_STRING) return value.string;
    expected = "a string";
  }
  throw std::invalid_argument("argument " + std::to_string(position) + " is not " + expected);
}

template <typename T>
tenon_value pack(T x) {
  tenon_value value = {};
  if constexpr (std::is_same_v<T, tenon_value>) {
    value = x;
  } else if constexpr (std::is_floating_point_v<T>) {
    value.kind = TENON_REAL;
    value.real = x;
  } else {
    value.kind = std::is_signed_v<T> ? TENON_INTEGER : TENON_UNSIGNED;
    value.integer = static_cast<int64_t>(x);
  }
  return value;
}

template <typename Callable, typename Result, typename... Parameters>
Result apply(Callable& callable, std::span<const tenon_value> arguments,
             std::function<Result(Parameters...)>*) {
  if constexpr (sizeof...(Parameters) == 1 &&
                (std::is_same_v<Parameters, std::span<const tenon_value>> && ...)) {
    return callable(arguments);
  } else {
    if (arguments.size() != sizeof...(Parameters)) {
      throw std::invalid_argument("it takes " + std::to_string(sizeof...(Parameters)) +
                                  " arguments, and was given " + std::to_string(arguments.size()));
    }
    return [&]<size_t... Positions>(std::index_sequence<Positions...>) {
      return callable(unpack<Parameters>(arguments, Positions)...);
    }(std::index_sequence_for<Parameters...>());
  }
}

template <typename Callable>
int call(void* user, const tenon_value* arguments, size_t count, tenon_value* result) noexcept {
  Callable& callable = *static_cast<Callable*>(user);
  using Signature = decltype(std::function(callable));
  const auto run = [&] {
    return detail::apply(callable, {arguments, count}, static_cast<Signature*>(nullptr));
  };
  try {
    if constexpr (std::is_void_v<typename Signature::result_type>) {
      run();
    } else {
      *result = pack(run());
    }
    return 0;
  } catch (const std::exception& exception) {
    result->failure = new Thrown(exception.what());
  } catch (...) {
    result->failure = new Thrown("it threw an exception");
  }
  result->kind = TENON_FAILURE;
  return 1;
}

}  // namespace detail

// If a callable's exception caused the status, throws that very exception. The status is not freed.
inline void rethrow_callee_exception(const tenon_status* status) {
  const tenon_failure* failure = tenon_status_failure(status);
  if (failure == nullptr || failure->release != detail::Thrown::destroy) return;
  std::rethrow_exception(static_cast<const detail::Thrown*>(failure)->exception);
}

// Frees a status, and throws what it reports.
inline void throw_if_failed(tenon_status* status) {
  const std::unique_ptr<tenon_status, void (*)(tenon_status*)> owner(status, tenon_status_free);
  rethrow_callee_exception(status);
  if (status != nullptr) throw std::runtime_error(tenon_status_message(status));
}

template <typename Callable>
void register_function(const std::string& name, Callable callable) {
  const tenon_host_function function = {name.c_str(), detail::call<Callable>,
                                        new Callable(std::move(callable)),
                                        [](void* user) { delete static_cast<Callable*>(user); }};
  tenon_status* status = tenon_register_function(&function);
  if (status != nullptr) function.release(function.user);
  throw_if_failed(status);
}

}  // namespace tenon
