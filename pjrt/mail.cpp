#include "pjrt/mail.h"

#include <algorithm>

namespace tenon::pjrt {
namespace {

using exchanges::Transfer;

// Up to here, a second copy takes less time than waiting for the reader.
constexpr size_t kMostCopiedBytes = 4096;

}  // namespace

Mail::Mail(int ranks, bool is_crowded) : channels_(static_cast<size_t>(ranks) * ranks) {
  for (int rank = 0; rank < ranks; ++rank) seats_.emplace_back(is_crowded);
}

void Mail::open(Outcome& outcome) {
  outcome_ = &outcome;
  for (Seat& seat : seats_) seat.has_left = false;
  for (Channel& channel : channels_) {
    if (channel.taken != channel.posted) channel.taken = channel.posted.load();
  }
}

void Mail::exchange(int rank, const exchanges::Transfers& sends,
                    const exchanges::Transfers& receives) try {
  for (const Transfer& send : sends) {
    if (send.rank != rank) post(rank, send);
  }
  if (const auto own = std::ranges::find(receives, rank, &Transfer::rank); own != receives.end())
    std::ranges::copy(std::ranges::find(sends, rank, &Transfer::rank)->bytes, own->bytes.begin());
  for (const Transfer& receive : receives) {
    if (receive.rank != rank) take(rank, receive);
  }
  for (const Transfer& send : sends) {
    const Channel& way = channel(rank, send.rank);
    if (send.bytes.size() > kMostCopiedBytes) await(rank, way.taken, way.posted);
  }
} catch (...) {
  // What this rank has posted is about to be freed. No visit begins once the call has
  // stopped.
  outcome_->fail(std::current_exception());
  for (const Seat& seat : seats_) {
    while (seat.is_visiting) std::this_thread::yield();
  }
  throw;
}

void Mail::visit(int rank, runtime::FunctionRef<void()> use) {
  seats_[rank].is_visiting = true;
  if (!outcome_->has_stopped()) use();
  seats_[rank].is_visiting = false;
}

void Mail::post(int rank, const Transfer& send) {
  Channel& way = channel(rank, send.rank);
  const uint64_t number = way.posted;
  if (number >= way.messages.size()) await(rank, way.taken, number + 1 - way.messages.size());
  Message& message = way.messages[number % way.messages.size()];
  message.bytes = send.bytes;
  if (send.bytes.size() <= kMostCopiedBytes) {
    message.copy.assign(send.bytes.begin(), send.bytes.end());
    message.bytes = message.copy;
  }
  way.posted = number + 1;
  seats_[send.rank].bell.ring();
}

void Mail::take(int rank, const Transfer& receive) {
  Channel& way = channel(receive.rank, rank);
  const uint64_t number = way.taken;
  await(rank, way.posted, number + 1);
  const exchanges::Bytes bytes = way.messages[number % way.messages.size()].bytes;
  if (bytes.size() != receive.bytes.size()) throw std::runtime_error(kMismatch);
  visit(rank, [&] { std::ranges::copy(bytes, receive.bytes.begin()); });
  require_running();
  way.taken = number + 1;
  seats_[receive.rank].bell.ring();
}

void Mail::await(int rank, const Counter& counter, uint64_t wanted) {
  Seat& seat = seats_[rank];
  const auto is_over = [&] { return counter >= wanted || outcome_->has_stopped(); };
  if (seat.bell.wait_briefly(is_over)) return require_running();

  std::unique_lock lock(mutex_);
  seat.awaited = &counter;
  seat.wanted = wanted;
  while (!is_over()) {
    if (is_deadlocked()) outcome_->fail(std::make_exception_ptr(std::runtime_error(kMismatch)));
    lock.unlock();
    if (!outcome_->should_stop()) seat.bell.wait_briefly(is_over);
    lock.lock();
  }
  seat.awaited = nullptr;
  require_running();
}

// A rank needs the mutex to leave a long wait. So once all are in one, the counters stand still.
bool Mail::is_deadlocked() const {
  const auto is_running = [](const Seat& seat) { return !seat.has_left && !seat.awaited; };
  const auto can_go_on = [](const Seat& seat) {
    return seat.awaited != nullptr && *seat.awaited >= seat.wanted;
  };
  return std::ranges::none_of(seats_, is_running) && std::ranges::none_of(seats_, can_go_on);
}

void Mail::require_running() const {
  if (outcome_->has_stopped()) throw std::runtime_error("another device has stopped the call");
}

}  // namespace tenon::pjrt
