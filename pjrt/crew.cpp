#include "pjrt/crew.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "support/fork_safe_mutex.h"

namespace tenon::pjrt {
namespace {

// Its threads never end, so it is never destroyed.
class Crew {
 public:
  explicit Crew(int ranks) : ranks(ranks), is_crowded_(ranks > tenon_cpu_count()) {}

  void run(bool needs_mail, Outcome& outcome, RankWork work) {
    hire();
    if (needs_mail && !mail_) mail_.emplace(ranks, is_crowded_);
    const Job job = {work, outcome, needs_mail ? &*mail_ : nullptr};
    if (needs_mail) mail_->open(outcome);
    unfinished_ = ranks - 1;
    for (Hand& hand : hands_) {
      hand.job = &job;
      hand.bell.ring();
    }
    job.run(0);
    // A rank whose thread is still waking is sooner done here.
    for (Hand& hand : hands_) take_job(hand);
    while (!finished_.wait_briefly([&] { return unfinished_ == 0; })) outcome.should_stop();
  }

  const int ranks;

 private:
  struct Job {
    RankWork work;
    Outcome& outcome;
    Mail* mail;

    void run(int rank) const {
      try {
        work(rank, mail);
      } catch (...) {
        outcome.fail(std::current_exception());
      }
      if (mail != nullptr) mail->leave(rank);
    }
  };

  struct alignas(kCacheLinePair) Hand {
    Hand(int rank, bool is_crowded) : rank(rank), bell(is_crowded) {}

    const int rank;
    std::atomic<const Job*> job = nullptr;
    Bell bell;
  };

  void hire() {
    while (std::ssize(hands_) < ranks - 1) {
      Hand& hand = hands_.emplace_back(static_cast<int>(hands_.size()) + 1, is_crowded_);
      try {
        std::thread([this, &hand] { serve(hand); }).detach();
      } catch (const std::system_error& error) {
        hands_.pop_back();
        throw std::runtime_error(std::string("cannot start a device's thread: ") + error.what());
      }
    }
  }

  [[noreturn]] void serve(Hand& hand) {
    for (;;) {
      hand.bell.wait([&] { return hand.job != nullptr; });
      take_job(hand);
    }
  }

  void take_job(Hand& hand) {
    const Job* job = hand.job.exchange(nullptr);
    if (job == nullptr) return;
    job->run(hand.rank);
    if (--unfinished_ == 0) finished_.ring();
  }

  const bool is_crowded_;
  std::deque<Hand> hands_;
  std::optional<Mail> mail_;
  std::atomic<int> unfinished_ = 0;
  Bell finished_{is_crowded_};
};

// The use of a crew, for one call.
class CrewLease {
 public:
  explicit CrewLease(int ranks) {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find(idle(), ranks, &Crew::ranks);
    crew = found != idle().end() ? *found : new Crew(ranks);
    if (found != idle().end()) idle().erase(found);
  }
  CrewLease(const CrewLease&) = delete;
  ~CrewLease() {
    const std::scoped_lock lock(mutex);
    idle().push_back(crew);
  }

  Crew* crew;

 private:
  static std::vector<Crew*>& idle() {
    static auto* const crews = new std::vector<Crew*>;  // a daemon thread may call during exit
    return *crews;
  }

  static inline ForkSafeMutex<Crew> mutex;
  // The child of a fork has none of their threads.
  static inline const int kRegistration = pthread_atfork(nullptr, nullptr, [] { idle().clear(); });
};

}  // namespace

void run_on_ranks(int ranks, bool needs_mail, Outcome& outcome, RankWork work) {
  CrewLease(ranks).crew->run(needs_mail, outcome, work);
}

}  // namespace tenon::pjrt
