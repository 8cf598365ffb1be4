// The host functions of JAX's plugin, which calls a module from a thread for each device.
#pragma once

#include <string_view>

namespace tenon::stablehlo {

// The collectives follow this too, under the names that they have for MPI.
inline constexpr std::string_view kJaxPrefix = "tenon.jax.";

// Runs one of the module's entries on every rank, and waits for them.
//   (places, stacks of shards..., stacks to fill..., the entry's number)
// `places` is i32[ports, 1 + ranks]. A row has the number of shards in a stack, and then the one
// that each rank takes. Of the ranks that give the same shard of a result, all but one have -1.
inline constexpr const char* kLaunchFunction = "tenon.jax.launch";

// Calls one of a program's Python callbacks. It serves any module of the process that traced them.
//   (operands..., results..., the program's key, the callback's number, kind, types)
// The kind is "array" or "buffer". The types are those of its arguments and then of its results, as
// in "token i4 complex<f32> -> f32=1". A result such as that one starts as a copy of an argument.
inline constexpr const char* kCallbackFunction = "tenon.jax_callback";

// The attribute of a module that has its key. That is random, so that no process mistakes another's
// callbacks for its own. A key of zeros stands for that of the program that the plugin is running.
inline constexpr std::string_view kCallbacksKey = "tenon.callbacks";

}  // namespace tenon::stablehlo
