// The primitives. A step is a list of words, so the API, the automatic schedule and a saved file
// all take one path.
#pragma once

#include <fmt/core.h>

#include "kernel/schedule/plan.h"

namespace tenon::kernel {

// Reads a step's arguments in turn.
class Words {
 public:
  explicit Words(const Step& step) : step_(step) {}

  bool has_more() const { return next_ < step_.size(); }
  const std::string& text();
  int64_t number(std::string_view role, int64_t least, int64_t most = int64_t{1} << 40);
  size_t choice(std::span<const std::string_view> choices);

 private:
  const Step& step_;
  size_t next_ = 1;
};

inline constexpr std::string_view kTailNames[] = {"guard", "peel", "overlap"};
inline constexpr std::string_view kPartitionNames[] = {"complete", "block", "cyclic"};

// The names of the loops or the tensor that a step made.
using Made = std::vector<std::string>;

template <typename... Parts>
Step make_step(const Parts&... parts) {
  return {fmt::format("{}", parts)...};
}

// Changes the plan, perhaps only in part if it throws. check_plan has the last word.
Made apply_step(Plan& plan, const Step& step);
void check_plan(const Plan& plan);

// Both, on a copy. An error says which step was refused.
Made try_step(Plan& plan, const Step& step);

// The schedule with only the steps that change types.
Plan without_loop_steps(const ScheduleState& schedule);

std::string write_steps(const std::vector<Step>& steps);
std::vector<Step> read_steps(const std::string& text);

// On a stage's loops.
Made split(Plan& plan, Words& words);
Made split_into(Plan& plan, Words& words);
Made fuse(Plan& plan, Words& words);
Made reorder(Plan& plan, Words& words);
Made vectorize(Plan& plan, Words& words);
Made unroll(Plan& plan, Words& words);
Made parallel(Plan& plan, Words& words);
Made pipeline(Plan& plan, Words& words);
Made prefetch(Plan& plan, Words& words);

// On where tensors are computed and kept.
Made compute_at(Plan& plan, Words& words);
Made compute_root(Plan& plan, Words& words);
Made store_at(Plan& plan, Words& words);
Made store_root(Plan& plan, Words& words);
Made store_in_panels(Plan& plan, Words& words);
Made buffer_at(Plan& plan, Words& words);
Made partition(Plan& plan, Words& words);
Made stream(Plan& plan, Words& words);

// That add, remove or rewrite stages.
Made compute_inline(Plan& plan, Words& words);
Made cache_read(Plan& plan, Words& words);
Made cache_write(Plan& plan, Words& words);
Made rfactor(Plan& plan, Words& words);
Made reuse_at(Plan& plan, Words& words);
Made quantize(Plan& plan, Words& words);
Made downsize(Plan& plan, Words& words);

// Refuses a stage that must be computed whole, and once.
void require_movable(const StagePlan& stage, const Plan& plan);
// Each level of the plan that is in this stage.
std::vector<Level*> levels_in(Plan& plan, const std::string& stage);

}  // namespace tenon::kernel
