// policed_app POLICY LOADER MODULE: loads a module under a security policy of this process's own,
// calls it on three zeros, and prints the variant and the map of memory.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tenon/runtime.h"

enum { kNoPolicies = 77 };

static void check(tenon_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "error: %s\n", tenon_status_message(status));
  exit(1);
}

// Answers with `action` whenever the system call asks for all of `protection`.
static void forbid(unsigned call, unsigned protection, unsigned action) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, protection),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, protection, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    exit(kNoPolicies);
  }
}

static void print_map(void) {
  FILE* map = fopen("/proc/self/maps", "r");
  for (int c = 0; (c = getc(map)) != EOF;) putchar(c);
  fclose(map);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  if (strcmp(argv[1], "write-xor-execute") == 0) {
    forbid(SYS_mmap, PROT_WRITE | PROT_EXEC, SECCOMP_RET_KILL_PROCESS);
    forbid(SYS_mprotect, PROT_WRITE | PROT_EXEC, SECCOMP_RET_KILL_PROCESS);
  } else if (strcmp(argv[1], "no-code-in-memory") == 0) {
    forbid(SYS_mprotect, PROT_EXEC, SECCOMP_RET_ERRNO | EACCES);
  } else if (strcmp(argv[1], "no-code-in-files") == 0) {  // as a noexec mount answers
    forbid(SYS_mmap, PROT_EXEC, SECCOMP_RET_ERRNO | EPERM);
  }

  const bool is_system = strcmp(argv[2], "system") == 0;
  const tenon_load_options options = {.loader = is_system ? TENON_LOADER_SYSTEM : 0};
  tenon_module* module = NULL;
  tenon_context* context = NULL;
  check(tenon_module_load_file(argv[3], &options, &module));
  check(tenon_context_create(module, &context));
  const tenon_tensor input = {"f32", 1, (int64_t[]){3}, (float[3]){0}};
  const tenon_buffer result = {(float[3]){0}, 3 * sizeof(float)};
  check(tenon_context_call(context, 0, &input, 1, &result, 1));

  const tenon_module_info* info = tenon_module_get_info(module);
  printf("selected %s\nthe first needs %s\n", info->variants[info->selected_variant].name,
         info->variants[0].missing);
  print_map();
  tenon_context_free(context);
  tenon_module_free(module);
  return 0;
}
