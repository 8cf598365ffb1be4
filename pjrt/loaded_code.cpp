#include "pjrt/loaded_code.h"

#include <algorithm>

#include "pjrt/call.h"

namespace tenon::pjrt {

LoadedCode::LoadedCode(std::string_view image, int ranks) {
  const tenon_load_options options = {.threads =
                                          ranks == 1 ? 0 : std::max(1, tenon_cpu_count() / ranks)};
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(image.data(), image.size(), &options, &module));
  module_.reset(module);
  has_collectives_ = std::ranges::any_of(std::span(info().imports, info().import_count), uses_mail);
}

LoadedCode::Lease::Lease(LoadedCode& owner) : owner_(owner) {
  std::unique_lock lock(owner.mutex_);
  if (owner.idle_contexts_.empty()) {
    lock.unlock();
    check(tenon_context_create(owner.module_.get(), &context));
  } else {
    context = owner.idle_contexts_.back().release();
    owner.idle_contexts_.pop_back();
  }
}

LoadedCode::Lease::~Lease() {
  const std::scoped_lock lock(owner_.mutex_);
  owner_.idle_contexts_.emplace_back(context);
}

}  // namespace tenon::pjrt
