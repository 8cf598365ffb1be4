// The threads that run a program on several devices at once. The caller's is that of rank 0.
#pragma once

#include "pjrt/mail.h"
#include "runtime/base/function_ref.h"

namespace tenon::pjrt {

// What a rank does. It gets the mail, if that was asked for.
using RankWork = runtime::FunctionRef<void(int rank, Mail* mail)>;

// Returns when every rank is done. What one throws stops the outcome. Calls that overlap, as one
// within a callback does, each get threads of their own, which are kept for later calls.
void run_on_ranks(int ranks, bool needs_mail, Outcome& outcome, RankWork work);

}  // namespace tenon::pjrt
