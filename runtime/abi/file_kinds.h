// What a file is, by its first bytes, so that one given in the wrong place can be named.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/abi/module_format.h"

namespace tenon::format {

// Enough of a file to tell its kind.
inline constexpr size_t kSniffedBytes = 512;

struct FileKind {
  enum Use : uint8_t {
    Unknown,
    Module,
    Onnx,
    Mlir,
    Zip,  // only its list of files, at the end, tells a .pt2 program from the rest
    Safetensors,
    Npy,
    Library,
    Foreign,
    Placeholder,  // what a failed download leaves in a file's place
  };

  Use use;
  const char* description;  // completes "found ..."
};

namespace signatures {

using namespace std::string_view_literals;
using enum FileKind::Use;

struct Signature {
  size_t offset;
  std::string_view bytes;
  FileKind kind;
};

// The first that matches counts, so the short ones come last.
inline constexpr auto kBinary = std::to_array<Signature>({
    {0, {kMagic.data(), kMagic.size()}, {Module, "a compiled Tenon module"}},
    {4, "\0\0\0\0{"sv, {Safetensors, "a safetensors file"}},
    {0, "\x93NUMPY", {Npy, "a .npy file"}},
    {0, "ML\xEFR", {Mlir, "MLIR bytecode"}},
    {0, "\177ELF", {Library, "an ELF program, library or object"}},
    {0, "\xCF\xFA\xED\xFE", {Library, "a Mach-O program, library or object"}},
    {0, "PK\3\4", {Zip, "a ZIP archive, such as a .pt2, a PyTorch checkpoint or a .npz file"}},
    {0, "GGUF", {Foreign, "a GGUF file"}},
    {0, "lmgg", {Foreign, "a GGML file"}},
    {4, "TFL3", {Foreign, "a TensorFlow Lite model"}},
    {4, "ORTM", {Foreign, "a model in ONNX Runtime's own .ort format"}},
    {4, "ET12", {Foreign, "an ExecuTorch program"}},
    {0, "\x89HDF\r\n", {Foreign, "an HDF5 file, such as a Keras .h5 model"}},
    {0, "\x1F\x8B\x08", {Foreign, "a gzip archive; unpack it first"}},
    {4, "1AY&SY", {Foreign, "a bzip2 archive; unpack it first"}},
    {0, "\3757zXZ", {Foreign, "an xz archive; unpack it first"}},
    {0, "\x28\xB5\x2F\xFD", {Foreign, "a Zstandard (zstd) archive; unpack it first"}},
    {0, "7z\xBC\xAF", {Foreign, "a 7-Zip archive; unpack it first"}},
    {0, "Rar!\x1A", {Foreign, "a RAR archive; unpack it first"}},
    {257, "ustar\00000"sv, {Foreign, "a tar archive; unpack it first"}},
    {257, "ustar  \0"sv, {Foreign, "a tar archive; unpack it first"}},
    {0, "\x89PNG", {Foreign, "a PNG image"}},
    {0, "\xFF\xD8\xFF", {Foreign, "a JPEG image"}},
    {8, "WAVEfmt ", {Foreign, "a WAV sound file"}},
    {0, "%PDF-", {Foreign, "a PDF document"}},
    {0, "PAR1", {Foreign, "a Parquet file"}},
    {0, "\x80\x04\x95", {Foreign, "a Python pickle"}},
    {0, "\x80\x05\x95", {Foreign, "a Python pickle"}},
    {0, "\x80\x02\x8A\x0A", {Foreign, "a Python pickle, such as an old PyTorch checkpoint"}},
});

// In any case, and after any byte-order mark and white space.
inline constexpr auto kText = std::to_array<Signature>({
    {0,
     "version https://",
     {Placeholder, "a Git LFS pointer; `git lfs pull` fetches the real file"}},
    {0, "/annex/objects/", {Placeholder, "a git-annex pointer; `git annex get` fetches the file"}},
    {0, "<!doctype html", {Placeholder, "an HTML page; download the file, not the page about it"}},
    {0, "<html", {Placeholder, "an HTML page; download the file, not the page about it"}},
    {0, "<?xml", {Foreign, "an XML document"}},
    {0,
     "hlomodule ",
     {Foreign, "XLA's HLO text; Tenon reads StableHLO, as `lower().as_text()` gives"}},
    {0, "import ", {Foreign, "Python source"}},
    {0, "#!/", {Foreign, "a script"}},
    {0, "module @", {Mlir, "MLIR text"}},
    {0, "module {", {Mlir, "MLIR text"}},
    {0, "func.func", {Mlir, "MLIR text"}},
    {0, "#loc", {Mlir, "MLIR text"}},
});

inline std::string_view from(std::string_view text, size_t offset) {
  text.remove_prefix(std::min(offset, text.size()));
  return text;
}

inline std::string_view after_space(std::string_view text) {
  return from(text, text.find_first_not_of("\xEF\xBB\xBF \t\r\n"));
}

// Both start with a version. Where a model has its producer's name, a SavedModel has a message.
inline FileKind kind_of_protobuf(std::string_view start) {
  const auto length_end = std::ranges::find_if(from(start, 3), [](uint8_t c) { return c < 0x80; });
  if (start.starts_with("\x08\x01\x12") && start.end() - length_end > 1 && length_end[1] == '\n')
    return {Foreign, "a TensorFlow SavedModel"};
  return {Onnx, "an ONNX model"};
}

}  // namespace signatures

// `start` is the first kSniffedBytes of a file, or more, or all that it has.
inline FileKind kind_of_file(std::string_view start) {
  using namespace signatures;
  start.remove_suffix(from(start, kSniffedBytes).size());
  if (start.empty()) return {Unknown, "an empty file"};
  if (start.find_first_not_of('\0') == start.npos)
    return {Foreign, "a file that starts with zeros"};
  for (const auto& [offset, bytes, kind] : kBinary) {
    if (from(start, offset).starts_with(bytes)) return kind;
  }
  const std::string_view text = after_space(start);
  const auto is_alike = [](char a, char b) {
    return a == b || (a >= 'A' && a <= 'Z' && a + 32 == b);
  };
  for (const auto& [offset, bytes, kind] : kText) {
    if (std::ranges::mismatch(text, bytes, is_alike).in2 == bytes.end()) return kind;
  }
  if (text.starts_with('{') && after_space(from(text, 1)).find_first_of("\"}") == 0)
    return {Foreign, "JSON"};
  if (start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < 32 && start[2] != '\0')
    return kind_of_protobuf(start);
  return {Unknown, "something else"};
}

// For a message about raw bytes, which have no signature of their own.
inline std::string note_on(FileKind kind) {
  return kind.use == FileKind::Unknown ? "" : std::string("; it looks like ") + kind.description;
}

// Unless this is so, an importer should read the file, and say what is wrong with it.
inline bool is_surely_no_program(FileKind kind) {
  using enum FileKind::Use;
  return kind.use != Unknown && kind.use != Onnx && kind.use != Mlir && kind.use != Zip;
}

}  // namespace tenon::format
