#include "linux/process.h"

#include "base/span.h"
#include "linux/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The fields of stat, as proc(5) numbers them. */
enum { FIELD_STATE = 3, FIELD_PARENT = 4, FIELD_FLAGS = 9, FIELD_START = 22 };
enum {
  FLAG_EXITING = 0x4,
  FLAG_FORK_NO_EXEC = 0x40,
  FLAG_KERNEL_THREAD = 0x200000
};

bool igpu_process_parse(const char *text, size_t length,
                        struct igpu_process *process) {
  /* The name may hold brackets, spaces and newlines itself. */
  const char *first = memchr(text, '(', length);
  const char *last = memrchr(text, ')', length);
  uint64_t pid = 0;
  if (!first || !last || last < first ||
      !igpu_text_number(text, length, 10, &pid))
    return false;
  *process = (struct igpu_process){.pid = (unsigned)pid};
  memcpy(process->comm, first + 1,
         IGPU_MIN((size_t)(last - first - 1), sizeof process->comm - 1));

  struct igpu_span rest = {last, length - (size_t)(last - text)};
  igpu_span_cut(&rest, ' ');
  uint64_t fields[FIELD_START + 1] = {0};
  bool is_number = false;
  for (size_t i = FIELD_STATE; i <= FIELD_START; i++) {
    struct igpu_span field = igpu_span_cut(&rest, ' ');
    is_number = igpu_span_number(&field, &fields[i]);
  }
  process->parent = (unsigned)fields[FIELD_PARENT];
  process->is_kernel_thread = fields[FIELD_FLAGS] & FLAG_KERNEL_THREAD;
  process->is_exiting = fields[FIELD_FLAGS] & FLAG_EXITING;
  process->is_forked = fields[FIELD_FLAGS] & FLAG_FORK_NO_EXEC;
  process->start_ticks = fields[FIELD_START];
  return is_number;
}

/* What matters comes first in these files, so one that is too long is cut. */
static int read_start(char *text, size_t size, unsigned pid, const char *file) {
  const int length = igpu_file_text(NULL, text, size, "/proc/%u/%s", pid, file);
  return length == -EOVERFLOW ? (int)size - 1 : length;
}

int igpu_process_read(unsigned pid, struct igpu_process *process) {
  char text[1024];
  const int length = read_start(text, sizeof text, pid, "stat");
  if (length <= 0)
    return length < 0 ? length : -ESRCH;
  return igpu_process_parse(text, (size_t)length, process) ? 0 : -EBADMSG;
}

int igpu_process_sees_host(void) {
  struct igpu_process second;
  const int code = igpu_process_read(IGPU_KTHREADD_PID, &second);
  if (code == 0)
    return second.is_kernel_thread;
  return igpu_process_gone(code) || igpu_process_denied(code) ? 0 : code;
}

uint64_t igpu_process_start_ns(const struct igpu_process *process) {
  const uint64_t tick_ns = IGPU_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
  const uint64_t now_ns = igpu_now_ns();
  const uint64_t suspended_ns = igpu_clock_ns(CLOCK_BOOTTIME) - now_ns;
  const uint64_t start_ns = process->start_ticks * tick_ns;
  return start_ns > suspended_ns ? IGPU_MIN(start_ns - suspended_ns, now_ns)
                                 : 0;
}

static bool is_called(const char *comm, const char *name) {
  return strncmp(comm, name, sizeof((struct igpu_process *)0)->comm - 1) == 0;
}

bool igpu_program_is_broker(const char *comm) {
  static const char *const brokers[] = {
      "systemd", "systemd-logind", "elogind",     "elogind-daemon",
      "seatd",   "dbus-broker",    "dbus-daemon", "weston-launch"};
  for (size_t i = 0; i < IGPU_COUNT(brokers); i++)
    if (is_called(comm, brokers[i]))
      return true;
  return false;
}

unsigned igpu_process_self(void) {
  char name[16] = "";
  unsigned pid = 0;
  if (readlink("/proc/self", name, sizeof name - 1) > 0 &&
      igpu_text_numbered(name, "", &pid))
    return pid;
  return (unsigned)getpid();
}

bool igpu_process_is_ours(const struct igpu_process *process, unsigned self) {
  return process->pid == self ||
         (process->parent == self &&
          is_called(process->comm, "intel-gpu-sampler"));
}

/* A parent that has just ended has handed its child on. */
bool igpu_process_is_descendant(const struct igpu_process *process,
                                uint64_t after_ns) {
  enum { MOST_STEPS = 256 };
  const unsigned self = igpu_process_self();
  struct igpu_process at = *process, next;
  for (unsigned step = 0;
       step < MOST_STEPS && igpu_process_start_ns(&at) >= after_ns; step++) {
    if (at.parent == self)
      return true;
    if (igpu_process_read(at.parent, &next) < 0 &&
        (igpu_process_read(process->pid, &next) < 0 || next.parent == 0))
      return false;
    at = next;
  }
  return false;
}

/* The kernel keeps 15 bytes of a name. The program's file has the rest, unless
 * it is an interpreter or the process has renamed itself. */
int igpu_process_program(const struct igpu_process *process,
                         char name[IGPU_TRUE_NAME_SIZE]) {
  struct igpu_span program = {process->comm, strlen(process->comm)};
  char target[PATH_MAX];
  if (program.length == sizeof process->comm - 1) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/exe", process->pid);
    const ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0 && errno != ENAMETOOLONG)
      return -errno;
    target[IGPU_MAX(length, 0)] = '\0';
    const char *slash = strrchr(target, '/');
    if (slash && is_called(process->comm, slash + 1)) {
      program = (struct igpu_span){slash + 1, strlen(slash + 1)};
      igpu_span_suffix(&program, " (deleted)");
    }
  }
  if (program.length == 0)
    program = (struct igpu_span){"unknown", strlen("unknown")};
  igpu_text_to_true_name(name, program.at, program.length);
  return 0;
}

int igpu_process_user(unsigned pid, char name[IGPU_NAME_SIZE]) {
  char text[512];
  const int length = read_start(text, sizeof text, pid, "status");
  if (length < 0)
    return length;
  for (struct igpu_span rest = {text, (size_t)length}; rest.length > 0;) {
    struct igpu_span line = igpu_span_cut(&rest, '\n');
    uint64_t uid = 0;
    if (igpu_span_prefix(&line, "Uid:\t") && igpu_span_number(&line, &uid)) {
      snprintf(name, IGPU_NAME_SIZE, "%" PRIu64, uid);
      return 0;
    }
  }
  return -ESRCH;
}

int igpu_process_cgroup(unsigned pid, struct igpu_cgroup *cgroup) {
  char text[4 * PATH_MAX];
  const int length = read_start(text, sizeof text, pid, "cgroup");
  igpu_cgroup_parse(text, (size_t)IGPU_MAX(length, 0), cgroup);
  /* A kernel may have no cgroups, or a path too long to print. */
  return length >= 0 || length == -ENOENT || length == -ENAMETOOLONG ? 0
                                                                     : length;
}
