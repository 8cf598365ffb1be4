// The pieces of a result are made side by side, as the stack that the next program will take. So
// shards are copied only when they first come from elsewhere, and then they stay where they are
// put.
#include "pjrt/execute.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "pjrt/call.h"

namespace tenon::pjrt {
namespace {

using Pieces = std::span<std::shared_ptr<Storage>>;

void allocate(Pieces pieces, size_t bytes_each) {
  const auto all = std::make_shared<Storage>(pieces.size() * bytes_each);
  for (size_t i = 0; i < pieces.size(); ++i)
    pieces[i] =
        pieces.size() == 1 ? all : std::make_shared<Storage>(all, i * bytes_each, bytes_each);
}

bool are_side_by_side(Pieces pieces) {
  return std::ranges::adjacent_find(pieces, [](const auto& a, const auto& b) {
           return a->data() + a->bytes() != b->data();
         }) == pieces.end();
}

// A view, another argument or NumPy may still have the bytes, and then they stay as they are.
bool may_overwrite(const std::shared_ptr<Storage>& piece) {
  return piece.use_count() == 1 && !piece->is_borrowed();
}

class Execution {
 public:
  Execution(Program& program, Buffer* const* const* arguments)
      : program_(program),
        code_(program.main_code()),
        main_(code_.info().functions[0]),
        arguments_(arguments) {
    size_t piece_count = 0;
    for (const auto* ports : {&program.arguments(), &program.results()}) {
      for (const Port& port : *ports) piece_count += port.piece_count;
    }
    pieces_.resize(piece_count);
    Pieces rest = pieces_;
    inputs_ = deal(program.arguments(), rest);
    results_ = deal(program.results(), rest);
    for (Tensor& input : inputs_) collect(input);
  }

  // Returns false if the call was interrupted.
  bool run(std::span<Device* const> devices, std::span<const int64_t> kept) {
    const LoadedCode::Lease first(code_);
    std::vector<tenon_tensor> inputs = inputs_of(0);
    const tenon_plan* plan = nullptr;  // which fails if the call is too large for memory
    require_success(tenon_context_plan(first.context, 0, inputs.data(), inputs.size(), &plan));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int heir = main_.inputs[i].donated_to;
      if (heir >= 0 && std::ranges::count(kept, inputs_[i].position) == 0)
        inputs[i].donate = donate(inputs_[i], results_[heir]);
    }
    for (const Tensor& result : results_) {
      if (!result.pieces[0]) allocate(result.pieces, result.port.bytes);
    }

    Call call = {program_, devices};
    if (!program_.is_called_by_each_rank()) {
      call.run(first.context, 0, inputs, buffers_of(0));
      return call.outcome.conclude();
    }
    run_on_ranks(program_.ranks(), code_.has_collectives(), call.outcome,
                 [&](int rank, Mail* mail) {
                   if (rank == 0) return call.run(first.context, 0, inputs, buffers_of(0), 0, mail);
                   const LoadedCode::Lease lease(code_);
                   call.run(lease.context, 0, inputs_of(rank), buffers_of(rank), rank, mail);
                 });
    return call.outcome.conclude();
  }

  // Those of an interrupted call are deleted from the start.
  void give_results(const Device& device, int rank, bool has_ended, Buffer** results) const {
    auto next = results_.begin();
    for (const Port& port : program_.results()) {
      std::shared_ptr<Storage> storage = port.type == kToken
                                             ? std::make_shared<Storage>(0)
                                             : next++->pieces[port.piece_of_rank[rank]];
      if (!has_ended && port.type != kToken) storage = nullptr;
      *results++ =
          new Buffer(port.type, port.shape, device.memories[port.memory_kind], std::move(storage));
    }
  }

 private:
  // A port of the module.
  struct Tensor {
    const Port& port;
    int64_t position;  // among JAX's, which include tokens
    Pieces pieces;
    bool is_overwritten = false;
  };

  static std::vector<Tensor> deal(const std::vector<Port>& ports, Pieces& rest) {
    std::vector<Tensor> tensors;
    tensors.reserve(ports.size());
    for (const Port& port : ports) {
      if (port.type == kToken) continue;
      tensors.push_back({port, &port - ports.data(), rest.first(port.piece_count)});
      rest = rest.subspan(port.piece_count);
    }
    return tensors;
  }

  Buffer& buffer(const Tensor& input, int rank) const { return *arguments_[rank][input.position]; }

  void collect(Tensor& input) const {
    const Port& port = input.port;
    for (int rank = 0; rank < program_.ranks(); ++rank) {
      const Buffer& given = buffer(input, rank);
      if (given.type != port.type || given.shape != port.shape) {
        fail({}, "argument {} of {} is {}{}; expected {}{}", input.position, program_.name(),
             dtype_of(given.type), given.shape, dtype_of(port.type), port.shape);
      }
      std::shared_ptr<Storage>& piece = input.pieces[port.piece_of_rank[rank]];
      if (!piece) piece = given.storage();
    }
    if (!program_.is_called_by_each_rank() && !are_side_by_side(input.pieces)) stack(input);
  }

  void stack(Tensor& input) const {
    const std::vector apart(input.pieces.begin(), input.pieces.end());
    allocate(input.pieces, input.port.bytes);
    for (size_t i = 0; i < apart.size(); ++i)
      std::copy_n(apart[i]->data(), input.port.bytes, input.pieces[i]->data());
    for (int rank = 0; rank < program_.ranks(); ++rank)
      buffer(input, rank).move_to(input.pieces[input.port.piece_of_rank[rank]]);
  }

  // Returns whether the result takes the input's place.
  bool donate(Tensor& input, const Tensor& result) const {
    for (int rank = 0; rank < program_.ranks(); ++rank) buffer(input, rank).delete_storage();
    input.is_overwritten = input.pieces.size() == result.pieces.size() &&
                           std::ranges::all_of(input.pieces, may_overwrite);
    if (input.is_overwritten) std::ranges::copy(input.pieces, result.pieces.begin());
    return input.is_overwritten;
  }

  // One call that serves all ranks is that of rank 0, and sees the pieces as a stack.
  std::vector<tenon_tensor> inputs_of(int rank) const {
    std::vector<tenon_tensor> tensors(inputs_.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const tenon_port_info& port = main_.inputs[i];
      tensors[i] = {port.dtype, port.rank, port.shape, inputs_[i].pieces[rank]->data(),
                    inputs_[i].is_overwritten};
    }
    return tensors;
  }

  std::vector<tenon_buffer> buffers_of(int rank) const {
    std::vector<tenon_buffer> buffers(results_.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      const auto& [port, position, pieces, is_overwritten] = results_[i];
      buffers[i] = {pieces[rank]->data(),
                    port.bytes * (program_.is_called_by_each_rank() ? 1 : pieces.size())};
    }
    return buffers;
  }

  Program& program_;
  LoadedCode& code_;
  const tenon_function_info& main_;
  Buffer* const* const* arguments_;
  std::vector<std::shared_ptr<Storage>> pieces_;
  std::vector<Tensor> inputs_, results_;
};

}  // namespace

void execute(Program& program, std::span<Device* const> devices, Buffer* const* const* arguments,
             std::span<const int64_t> kept, Buffer** const* results) {
  Execution execution(program, arguments);
  const bool has_ended = execution.run(devices, kept);
  for (int rank = 0; rank < program.ranks(); ++rank)
    execution.give_results(*devices[rank], rank, has_ended, results[rank]);
}

}  // namespace tenon::pjrt
