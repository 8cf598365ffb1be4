// Collects the statements that a thread makes, and turns them into stages.
#pragma once

#include "kernel/definition.h"

namespace tenon::kernel {

// One open scope.
struct Frame {
  enum Kind : uint8_t { Plain, Looping, Function };

  uint64_t id;
  Kind kind = Plain;
  std::string name;  // of the stage, if this is the outermost
  Where where;
  Block block;
  // An Allocate, or the If that skips what follows a break_, is yet to take in the rest of the
  // block.
  std::vector<size_t> unclosed;
  std::vector<Requirement> requirements;

  std::function<Block(Block)> enclose;  // makes the scope's own statement of its body
  std::optional<Tensor> exit_flag;      // is set once break_ or return_ has left it
  std::vector<Tensor> outer_exits;      // the flags of outer scopes that may have been set in it
  std::optional<Tensor> result;

  // The if_ that an elif_ or an else_ would continue: its place in the block, and how many it has.
  std::optional<size_t> last_branch;
  size_t branch_count = 0;
  bool continues_branch = false;
};

// Makes the frame skip what follows, once the flag is set.
void leave_if_set(Frame& frame, const Tensor& flag);

std::vector<Frame>& open_frames();
inline bool is_recording() { return !open_frames().empty(); }

uint64_t open_frame(Frame::Kind kind, const std::string& name, const Where& where);
void abandon_frame(uint64_t id);
// The frame's statements go to the one around it, or else become a stage, which is returned.
// `created` are the arrays that it fills from nothing.
DefinitionRef close_frame(uint64_t id, const std::vector<ArrayRef>& created = {});

// Appends to the innermost frame.
void record(Statement statement);

// A frame for the length of a C++ scope.
class Recording {
 public:
  Recording(const std::string& name, const Where& where)
      : id_(open_frame(Frame::Plain, name, where)) {}
  Recording(const Recording&) = delete;
  ~Recording() { abandon_frame(id_); }

  bool has_statements() const;
  DefinitionRef finish(const std::vector<ArrayRef>& created, std::vector<Requirement> requirements,
                       std::function<Block(Block)> enclose) const;

 private:
  uint64_t id_;
};

}  // namespace tenon::kernel
