#include "mail.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <stdexcept>
#include <thread>

namespace tenon::mpi {
namespace {

using namespace std::chrono_literals;

enum Tag : uint8_t { kEnvelopeTag, kContentsTag };

// Before a function's calls are first matched by turn, another thread has this long to bring the
// call that has the same inputs.
constexpr auto kTimeForSameInputs = 2s;
// A rank is stuck when all of its calls have waited this long, and then says so at each interval.
constexpr auto kTimeUntilStuck = 10s;
constexpr auto kStuckInterval = 500ms;
// After spinning this long, a wait sleeps between its looks.
constexpr auto kSpinTime = 100ms;
constexpr auto kNap = 200us;

constexpr const char* kMismatch =
    "the ranks' calls do not match, so the job can run no more collectives: each rank must call "
    "the "
    "same functions with the same inputs, and in one order unless each call has its own thread and "
    "state";

void pause(std::chrono::steady_clock::time_point start) {
  if (std::chrono::steady_clock::now() - start < kSpinTime) return std::this_thread::yield();
  std::this_thread::sleep_for(kNap);
}

// An exchange that a program makes outside any module is a call of its own.
struct CallUnlessInOne {
  CallUnlessInOne() {
    if (is_own) begin_call(0, 0);
  }
  CallUnlessInOne(const CallUnlessInOne&) = delete;
  ~CallUnlessInOne() {
    if (is_own) end_call();
  }
  const bool is_own = current_call() == nullptr;
};

}  // namespace

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(fmt::format("MPI failed: {}", text.data()));
}

void Mail::exchange(std::span<const Transfer> sends, std::vector<Transfer> receives) {
  const CallUnlessInOne scope;
  Wait wait = {*current_call(), std::move(receives)};
  for (const Transfer& send : sends) {
    if (send.bytes.size() > INT_MAX)
      throw std::length_error("one rank cannot send another 2 GiB at once");
  }
  std::list<Envelope> envelopes;
  std::vector<MPI_Request> requests;

  std::unique_lock lock(mutex_);
  if (has_given_up_) throw std::runtime_error(kMismatch);
  for (const auto& [rank, bytes] : sends) {
    if (rank == rank_) {
      const auto own = std::ranges::find(wait.receives, rank_, &Transfer::rank);
      std::ranges::copy(bytes, own->bytes.begin());
      wait.receives.erase(own);
      continue;
    }
    envelopes.push_back({Envelope::Data, wait.call.label, wait.call.sent[rank]++, bytes.size()});
    check(MPI_Isend(&envelopes.back(), sizeof(Envelope), MPI_BYTE, rank, kEnvelopeTag, everyone_,
                    &requests.emplace_back()));
    check(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, kContentsTag,
                    everyone_, &requests.emplace_back()));
  }
  last_progress_ = wait.start;
  ++waiting_threads_;
  // MPI reads the bytes until the sends are done, so even a failure waits for that. Any exchange of
  // the other rank's completes them.
  for (int are_sent = 0;;) {
    deliver(wait);
    collect(&wait);
    check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &are_sent,
                      MPI_STATUSES_IGNORE));
    if (are_sent != 0 && (wait.receives.empty() || has_given_up_)) break;
    check_for_deadlock(wait);
    lock.unlock();
    pause(wait.start);
    lock.lock();
  }
  --waiting_threads_;
  if (!wait.receives.empty()) throw std::runtime_error(kMismatch);
}

// Takes in all that has come. What `wait` is waiting for goes straight to its place.
void Mail::collect(Wait* wait) {
  while (true) {
    int has_come = 0;
    MPI_Status status;
    check(MPI_Iprobe(MPI_ANY_SOURCE, kEnvelopeTag, everyone_, &has_come, &status));
    if (has_come == 0) return;
    const int rank = status.MPI_SOURCE;
    Envelope envelope{};
    check(MPI_Recv(&envelope, sizeof envelope, MPI_BYTE, rank, kEnvelopeTag, everyone_,
                   MPI_STATUS_IGNORE));
    Peer& peer = peers_[rank];
    peer.last_stuck = envelope.kind == Envelope::Stuck ? Clock::now() : Clock::time_point();
    peer.has_left |= envelope.kind == Envelope::Left;
    has_given_up_ |= envelope.kind == Envelope::GaveUp;
    if (envelope.kind != Envelope::Data) continue;

    last_progress_ = Clock::now();
    peer.letters.push_back({envelope, last_progress_});
    if (wait != nullptr) deliver(*wait);
    if (peer.letters.empty() || peer.letters.back().contents != nullptr) continue;
    peer.letters.back().contents = std::make_unique_for_overwrite<std::byte[]>(envelope.bytes);
    read_contents(rank, {peer.letters.back().contents.get(), envelope.bytes});
  }
}

void Mail::read_contents(int rank, std::span<std::byte> into) {
  check(MPI_Recv(into.data(), static_cast<int>(into.size()), MPI_BYTE, rank, kContentsTag,
                 everyone_, MPI_STATUS_IGNORE));
}

void Mail::deliver(Wait& wait) {
  std::erase_if(wait.receives, [&](const Transfer& receive) {
    std::list<Letter>& letters = peers_[receive.rank].letters;
    const auto letter = find_letter(wait, receive);
    if (letter == letters.end()) return false;
    if (letter->contents == nullptr) {
      read_contents(receive.rank, receive.bytes);
    } else {
      std::copy_n(letter->contents.get(), receive.bytes.size(), receive.bytes.begin());
    }
    letters.erase(letter);
    ++wait.call.received[receive.rank];
    return true;
  });
}

std::list<Mail::Letter>::iterator Mail::find_letter(const Wait& wait, const Transfer& receive) {
  const int rank = receive.rank;
  std::list<Letter>& letters = peers_[rank].letters;
  const Label& own = wait.call.label;
  auto same_turn = letters.end();
  for (auto letter = letters.begin(); letter != letters.end(); ++letter) {
    const auto& [kind, label, number, size] = letter->envelope;
    if (number != wait.call.received[rank] || size != receive.bytes.size()) continue;
    // After the call of this turn, the main thread's are later ones, whatever their inputs.
    const bool is_later_call = same_turn != letters.end() && label.turn != 0;
    if (label.contents == own.contents && !is_later_call) return letter;
    if (own.turn != 0 && label.turn == own.turn) same_turn = letter;
  }
  if (same_turn != letters.end() &&
      Clock::now() - std::max(same_turn->arrival, wait.start) > kTimeForSameInputs) {
    functions_matched_by_turn_.insert(wait.call.function);
  }
  return functions_matched_by_turn_.contains(wait.call.function) ? same_turn : letters.end();
}

// A rank that is only late is waited for, however long it takes.
void Mail::check_for_deadlock(const Wait& wait) {
  const Clock::time_point now = Clock::now();
  if (has_given_up_ || now - last_progress_ < kTimeUntilStuck) return;
  if (waiting_threads_ < threads_in_calls() || now - last_announcement_ < kStuckInterval) return;
  const auto cannot_help = [&](const Peer& peer) {
    return &peer == &peers_[rank_] || peer.has_left || now - peer.last_stuck < 4 * kStuckInterval;
  };
  const auto is_from_one_that_left = [&](const Transfer& each) {
    return peers_[each.rank].has_left;
  };
  has_given_up_ = std::ranges::all_of(peers_, cannot_help) ||
                  std::ranges::any_of(wait.receives, is_from_one_that_left);
  last_announcement_ = now;
  announce(has_given_up_ ? Envelope::GaveUp : Envelope::Stuck);
}

void Mail::announce(Envelope::Kind kind) {
  static constexpr std::array<Envelope, 4> kNotices = {
      {{Envelope::Data}, {Envelope::Stuck}, {Envelope::GaveUp}, {Envelope::Left}}};
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (rank == rank_) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Isend(&kNotices[kind], sizeof(Envelope), MPI_BYTE, rank, kEnvelopeTag, everyone_,
                    &request));
    MPI_Request_free(&request);
  }
}

void Mail::leave() {
  const std::scoped_lock lock(mutex_);
  announce(Envelope::Left);
  peers_[rank_].has_left = true;
  for (const auto start = Clock::now(); !std::ranges::all_of(peers_, &Peer::has_left);
       pause(start)) {
    collect(nullptr);
  }
  has_given_up_ = true;
}

}  // namespace tenon::mpi
