#include "pjrt/event.h"

#include <utility>

#include "pjrt/abi.h"

namespace tenon::pjrt {
namespace {

struct OnReady : Act<Event> {
  void (*callback)(Failure* failure, void* user);
  void* user;
};

}  // namespace

void Signal::raise() {
  std::unique_lock lock(mutex_);
  is_raised_ = 1;
  const auto actions = std::exchange(actions_, {});
  lock.unlock();
  is_raised_.notify_all();
  for (const auto& action : actions) action();
}

bool Signal::is_raised() { return is_raised_ != 0; }

void Signal::wait() { is_raised_.wait(0); }

void Signal::when_raised(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  if (!is_raised()) return actions_.push_back(std::move(action));
  lock.unlock();
  action();
}

void offer_events(Table& table) {
  table.offer(Slot::EventDestroy, [](Act<Event>& a) { delete a.self; });
  table.offer(Slot::EventError, [](Act<Event>&) {});
  table.offer(Slot::EventIsReady, [](Get<bool, Event>& a) {
    a.answer = !a.self->signal || a.self->signal->is_raised();
  });
  table.offer(Slot::EventAwait, [](Act<Event>& a) {
    if (a.self->signal) a.self->signal->wait();
  });
  table.offer(Slot::EventOnReady, [](OnReady& a) {
    const auto notify = [callback = a.callback, user = a.user] { callback(nullptr, user); };
    a.self->signal ? a.self->signal->when_raised(notify) : notify();
  });
}

}  // namespace tenon::pjrt
