#include "kernel/recorder.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "kernel/places.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

// Passes over statements recurse, and each local tensor nests what follows it.
constexpr size_t kMostNesting = 1000;

void require_innermost(uint64_t id) {
  if (open_frames().empty() || open_frames().back().id != id) {
    fail({},
         "scopes must be closed once each, the innermost first, by the thread that opened them");
  }
}

size_t depth_of(const Block& block) {
  size_t depth = 0;
  for (const Statement& each : block)
    depth = std::max({depth, 1 + depth_of(each.body), 1 + depth_of(each.otherwise)});
  return depth;
}

Block take_block(Frame& frame) {
  Block block = std::move(frame.block);
  if (depth_of(block) + frame.unclosed.size() > kMostNesting) {
    fail({}, "scopes and local tensors are nested more than {} deep", kMostNesting);
  }
  for (const size_t position : std::views::reverse(frame.unclosed)) {
    const auto rest = block.begin() + static_cast<std::ptrdiff_t>(position) + 1;
    block[position].body.assign(std::make_move_iterator(rest),
                                std::make_move_iterator(block.end()));
    block.erase(rest, block.end());
    if (block.back().as<If>() && block.back().body.empty()) block.pop_back();
  }
  return block;
}

// Each tensor from outside that the stage writes gets a new array, which starts as a copy.
DefinitionRef make_stage(Frame& frame, Block body, const std::vector<ArrayRef>& created) {
  Definition stage = {.kind = Definition::Program,
                      .name = frame.name,
                      .results = created,
                      .body = std::move(body),
                      .location = locate(frame.where),
                      .requirements = std::move(frame.requirements)};
  std::map<uint64_t, ArrayRef> successors;
  for (const Access& access : on_large_stack([&] { return find_accesses(stage.body); })) {
    const Array& old = access.array();
    if (!access.writes || !access.node->source || successors.contains(old.id)) continue;
    const ArrayRef array = successors[old.id] =
        make_array(old.name, old.type, old.shape, old.handle, old.tensor());
    Definition seed = copy_definition(array, access.node->array, access.node->source);
    seed.is_seed = true;
    seed.location = stage.location;
    stage.seeds.push_back(whole(array, finish(std::move(seed))));
    stage.results.push_back(array);
  }
  if (stage.results.empty()) {
    fail({}, "{} stores to no tensor from outside it, so no result could depend on it", stage.name);
  }
  rewrite(stage.body, [&](const Expr&, const Node& node) -> std::optional<Expr> {
    if (!node.array || !successors.contains(node.array->id)) return std::nullopt;
    Node own = node;
    own.array = successors.at(node.array->id);
    own.source = nullptr;
    return make_node(std::move(own));
  });
  DefinitionRef definition = finish(std::move(stage));
  for (const auto& [old, array] : successors) {
    if (const std::shared_ptr<TensorState> handle = array->handle.lock()) {
      handle->array = array;
      handle->source = definition;
    }
  }
  return definition;
}

}  // namespace

std::vector<Frame>& open_frames() {
  thread_local std::vector<Frame> frames;
  return frames;
}

uint64_t open_frame(Frame::Kind kind, const std::string& name, const Where& where) {
  static std::atomic<uint64_t> count = 0;
  open_frames().push_back({++count, kind, name, where});
  return open_frames().back().id;
}

void abandon_frame(uint64_t id) {
  std::vector<Frame>& frames = open_frames();
  frames.erase(std::ranges::find(frames, id, &Frame::id), frames.end());
}

DefinitionRef close_frame(uint64_t id, const std::vector<ArrayRef>& created) {
  require_innermost(id);
  Frame frame = std::move(open_frames().back());
  open_frames().pop_back();
  Block block = take_block(frame);
  if (frame.enclose) block = frame.enclose(std::move(block));
  if (!is_recording()) return make_stage(frame, std::move(block), created);

  Frame& outer = open_frames().back();
  outer.requirements = join(outer.requirements, frame.requirements);
  for (const ArrayRef& array : created) {
    outer.unclosed.push_back(outer.block.size());
    record({Allocate::whole(array)});
  }
  if (frame.continues_branch) {
    Block* otherwise = &outer.block[outer.last_branch.value()].otherwise;
    for (size_t k = 1; k < outer.branch_count; ++k) otherwise = &otherwise->back().otherwise;
    *otherwise = std::move(block);
  } else {
    for (Statement& statement : block) record(std::move(statement));
  }
  for (const Tensor& flag : frame.outer_exits) leave_if_set(outer, flag);
  return nullptr;
}

void record(Statement statement) {
  Frame& frame = open_frames().back();
  frame.last_branch.reset();
  frame.block.push_back(std::move(statement));
}

void leave_if_set(Frame& frame, const Tensor& flag) {
  const auto is_it = [&](const Tensor& each) { return &each.state() == &flag.state(); };
  if (!(frame.exit_flag && is_it(*frame.exit_flag)) &&
      std::ranges::none_of(frame.outer_exits, is_it)) {
    frame.outer_exits.push_back(flag);
  }
  frame.unclosed.push_back(frame.block.size());
  frame.block.push_back({If{}, {!flag()}});
}

bool Recording::has_statements() const {
  require_innermost(id_);
  return !open_frames().back().block.empty();
}

DefinitionRef Recording::finish(const std::vector<ArrayRef>& created,
                                std::vector<Requirement> requirements,
                                std::function<Block(Block)> enclose) const {
  require_innermost(id_);
  Frame& frame = open_frames().back();
  frame.requirements = join(std::move(requirements), frame.requirements);
  frame.enclose = std::move(enclose);
  return close_frame(id_, created);
}

}  // namespace tenon::kernel
