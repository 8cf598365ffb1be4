// What the functions of a module share. A call that it has no code for may give it a new edition,
// which calls that are under way do not notice. The GIL guards it.
#pragma once

#include <memory>

#include "call_lock.h"
#include "embed/specializer.h"
#include "function.h"

namespace tenon::python {

class Backend : public std::enable_shared_from_this<Backend> {
 public:
  virtual ~Backend() = default;

  // Each keeps this alive. Those that only override another's defaults are reached through that.
  std::vector<std::unique_ptr<Function>> functions();

  // Fills in `results`, without the GIL where it can. The inputs are dense, and not yet checked.
  // A result that is already there is the input that is donated to it, to be updated in place.
  void call(CallSite& site, std::span<const Array> inputs, std::span<std::optional<Array>> results);

  bool may_override(const std::string& function, const std::string& input) const;
  // The function that takes just the inputs of the example, which override some of the base's.
  Signature find_override(const Signature& base, const ExampleCall& example);

  // Makes the calls for the code that they need, which then stays. The state starts again.
  void rehearse(const nb::callable& calls);

  // Null unless a call may need more code.
  const Specializer* specializer() const { return specializer_.get(); }
  // While it is held, the edition does not change.
  CallLock& edition_lock() { return edition_lock_; }

 protected:
  // The signatures of each edition, before it is used.
  void publish(std::vector<Signature> signatures, Usage usage = {});
  // The function's number in the current edition.
  size_t locate(CallSite& site, std::span<const Array> inputs) const;
  void note_use(size_t function, size_t specialization) const {
    usage_.note(function, specialization);
  }

  // Does nothing if no call can need more code.
  void adopt(std::vector<ProgramSource> programs, CompileOptions options, bool assumes_anything);

  CallLock call_lock_;  // calls of a module with state take turns

 private:
  virtual void run(CallSite& site, std::span<const Array> inputs,
                   std::span<std::optional<Array>> results) = 0;
  // It is called without the GIL.
  virtual void install(Specializer::Edition edition) = 0;
  virtual void reset_state() = 0;

  void serve(const std::function<void()>& attempt);

  std::vector<Signature> signatures_;
  uint64_t edition_ = 0;
  Usage usage_;
  std::unique_ptr<Specializer> specializer_;
  CallLock edition_lock_;
};

}  // namespace tenon::python
