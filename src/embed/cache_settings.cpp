#include "embed/cache_settings.h"

#include <charconv>
#include <cstdlib>

#include "support/diagnostics.h"

namespace tenon {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string cache_folder() {
  if (!setting("TENON_CACHE_DIR").empty()) return setting("TENON_CACHE_DIR");
  if (!setting("XDG_CACHE_HOME").empty()) return setting("XDG_CACHE_HOME") + "/tenon";
  return setting("HOME").empty() ? "" : setting("HOME") + "/.cache/tenon";
}

}  // namespace

void use_the_users_cache(CompileOptions& options) {
  if (const std::string text = setting("TENON_CACHE_MEGABYTES"); !text.empty()) {
    uint32_t megabytes = 0;
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
    if (problem != std::errc() || *end != '\0')
      fail({}, "TENON_CACHE_MEGABYTES is '{}'; expected a whole number, or 0 for no cache", text);
    options.cache_bytes = uint64_t{megabytes} << 20;
  }
  if (options.cache_bytes > 0) options.cache_folder = cache_folder();
}

}  // namespace tenon
