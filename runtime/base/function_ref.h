// A callable that is borrowed. std::function would allocate, and needs the C++ library.
#pragma once

#include <type_traits>
#include <utility>

namespace tenon::runtime {

template <typename Signature>
class FunctionRef;

template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Callable>
    requires(!std::is_same_v<Callable, FunctionRef>)
  FunctionRef(const Callable& callable)
      : closure_(&callable), call_([](const void* closure, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(closure))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(closure_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* closure_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace tenon::runtime
