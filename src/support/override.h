#pragma once

#include <type_traits>
#include <utility>

namespace tenon {

// Gives a variable another value while it lives.
template <typename T>
class [[nodiscard]] Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

}  // namespace tenon
