// Source locations, and the two kinds of failure: the user's mistake and our own.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon {

// A program as the user gave it.
struct SourceFile {
  std::string name;
  std::string contents;
  bool is_text = true;
  // Places in the code that made the program, such as "model.py:12:8". The first is empty.
  std::vector<std::string> origins = {""};
  bool names_other_files = false;  // and the importer has read them
};

// A place in a SourceFile, which must outlive it.
struct Location {
  const SourceFile* file = nullptr;
  uint64_t offset = 0;
  uint32_t origin = 0;
};

// "FILE:LINE:COLUMN", "FILE" for a binary program, or "" for an unknown place.
std::string to_string(const Location& location);

// The program, the data or the machine is at fault. what() is the whole report.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, const Location& location = {});

  // The cause alone, so that a caller that knows the place can raise it again with one.
  const std::string& message() const { return message_; }
  bool has_location() const { return has_location_; }

 private:
  std::string message_;
  bool has_location_;
};

// A bug in Tenon.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(const Location& location, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), location);
}

[[noreturn]] void report_bug(const char* file, int line, const std::string& message);

}  // namespace tenon

#define TENON_BUG(...) ::tenon::report_bug(__FILE__, __LINE__, ::fmt::format(__VA_ARGS__))

// States an invariant of ours. It is checked in every build.
#define TENON_ASSERT(condition) \
  ((condition) ? void() : ::tenon::report_bug(__FILE__, __LINE__, #condition " does not hold"))
