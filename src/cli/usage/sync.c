#include "cli/usage/sync.h"

#include "cli/command.h"
#include "ledger/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A write may lack the use of the LAG_S before it, if nobody asked for it. */
enum { WAIT_S = 10, POLL_MS = 20, LAG_S = 120 };

#define FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct beside {
  char path[PATH_MAX + 8];
};

static struct beside beside(const struct igpu_ledger_file *file,
                            const char *suffix) {
  struct beside name;
  snprintf(name.path, sizeof name.path, "%s%s", file->path, suffix);
  return name;
}

/* 1 if a plugin keeps the ledger, 0 if not, or a negative errno. */
static int is_kept(const struct igpu_ledger_file *file) {
  const int fd =
      open(beside(file, IGPU_LEDGER_LOCK_SUFFIX).path, O_RDONLY | FLAGS);
  if (fd < 0)
    return errno == ENOENT ? 0 : -errno;
  const bool is = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
  close(fd);
  return is;
}

static int request(struct igpu_ledger_file *file) {
  struct stat status;
  const int fd = open(beside(file, IGPU_LEDGER_SYNC_SUFFIX).path,
                      O_WRONLY | O_CREAT | FLAGS, 0600);
  if (fd < 0)
    return -errno;
  const bool is_made = futimens(fd, NULL) == 0 && fstat(fd, &status) == 0;
  const int code = is_made ? 0 : -errno;
  file->request = is_made ? status.st_ino : 0;
  close(fd);
  return code;
}

/* A file with another inode is somebody's later request. */
static bool is_pending(const struct igpu_ledger_file *file) {
  struct stat status;
  return file->request &&
         lstat(beside(file, IGPU_LEDGER_SYNC_SUFFIX).path, &status) == 0 &&
         status.st_ino == file->request;
}

static void warn(const struct igpu_ledger_file *file, time_t now,
                 const struct igpu_error *why) {
  igpu_say("%s was written %.0f s ago, and later use is missing: %s",
           file->path, fmax((double)now - (double)file->written, 0), why->text);
}

void igpu_ledgers_sync(struct igpu_ledger_files *files, struct igpu_range range,
                       time_t now) {
  struct igpu_error why;
  for (size_t i = 0; i < files->count; i++) {
    struct igpu_ledger_file *file = &files->items[i];
    const int64_t written = IGPU_MIN(IGPU_MAX(file->written, 0), now);
    if (range.since > now || range.until < written - LAG_S)
      continue;
    int code = is_kept(file);
    file->is_live = code > 0;
    if (file->is_live)
      code = request(file);
    if (code < 0 && igpu_fail(&why, code, "cannot ask collectd to write: %m"))
      warn(file, now, &why);
  }
  const uint64_t deadline_ns = igpu_now_ns() + WAIT_S * IGPU_NS_PER_S;
  const struct timespec pause = igpu_timespec(POLL_MS * IGPU_NS_PER_MS);
  igpu_fail(&why, 0, "collectd has not written within %d s; see its log",
            WAIT_S);
  for (size_t i = 0; i < files->count; i++) {
    const struct igpu_ledger_file *file = &files->items[i];
    while (is_pending(file) && is_kept(file) && igpu_now_ns() < deadline_ns)
      nanosleep(&pause, NULL);
    if (is_pending(file) && is_kept(file))
      warn(file, now, &why);
  }
}
