#include "fortran.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <glob.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

namespace tenon::lapack {
namespace {

// Two copies of OpenBLAS would each have threads that spin, and starve the other's.
std::string loaded_library() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        if (!std::filesystem::path(library->dlpi_name)
                 .filename()
                 .string()
                 .starts_with("libscipy_openblas-"))
          return 0;
        *static_cast<std::string*>(found) = library->dlpi_name;
        return 1;
      },
      &path);
  return path;
}

// In the Python package this library is in tenon/lib, and JAX has brought SciPy with its OpenBLAS.
std::string scipy_library() {
  Dl_info own{};
  if (dladdr(reinterpret_cast<void*>(&find_routine), &own) == 0) return "";
  const auto pattern = std::filesystem::path(own.dli_fname).parent_path() /
                       "../../scipy.libs/libscipy_openblas-*.so";
  glob_t found{};
  const std::string path = glob(pattern.c_str(), 0, nullptr, &found) == 0 ? found.gl_pathv[0] : "";
  globfree(&found);
  return path;
}

void* open_lapack() {
  const char* chosen = std::getenv("TENON_LAPACK");
  std::string path = chosen != nullptr && *chosen != '\0' ? chosen : loaded_library();
  if (path.empty()) path = scipy_library();
  if (path.empty()) path = "liblapack.so.3";
  if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
  throw std::runtime_error(fmt::format(
      "cannot load LAPACK: {}. Install OpenBLAS, or set TENON_LAPACK to a library", dlerror()));
}

void* find_symbol(const std::string& name) {
  static void* const library = open_lapack();
  void* const address = dlsym(library, name.c_str());
  return address != nullptr ? address : dlsym(library, ("scipy_" + name).c_str());
}

}  // namespace

void* find_routine(const std::string& name) {
  if (void* address = find_symbol(name + "_")) return address;
  throw std::runtime_error(fmt::format("the LAPACK library has no routine {}", name));
}

int thread_count() {
  static const auto ask = reinterpret_cast<int (*)()>(find_symbol("openblas_get_num_threads"));
  return ask != nullptr ? ask() : 1;
}

}  // namespace tenon::lapack
