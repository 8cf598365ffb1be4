// Puts the user's file and line on errors.
#pragma once

#include "support/diagnostics.h"
#include "tenon/kernel.h"

namespace tenon::kernel {

// It stays valid for the life of the process.
Location locate(const Where& where);

// Runs `work`. An error that has no place yet gets this one.
template <typename Work>
decltype(auto) located(const Where& where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.has_location()) throw;
    throw Error(error.message(), locate(where));
  }
}

}  // namespace tenon::kernel
