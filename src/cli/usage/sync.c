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

/* A request that is there already is not touched. That would put its answer
 * off, again and again while many jobs end. */
static int request(struct igpu_ledger_file *file) {
  const struct beside name = beside(file, IGPU_LEDGER_SYNC_SUFFIX);
  const int fd = open(name.path, O_WRONLY | O_CREAT | O_EXCL | FLAGS, 0600);
  file->request = (struct stat){0};
  file->is_earlier = fd < 0 && errno == EEXIST;
  if (fd >= 0)
    close(fd);
  else if (errno != EEXIST)
    return -errno;
  if (lstat(name.path, &file->request) < 0)
    return errno == ENOENT ? 0 : -errno;
  if (S_ISREG(file->request.st_mode))
    return 0;
  file->request.st_ino = 0;
  file->is_earlier = false;
  return -EEXIST;
}

/* Another file of that name is somebody's later request. */
static bool is_pending(const struct igpu_ledger_file *file) {
  const struct stat *request = &file->request;
  struct stat now;
  return request->st_ino &&
         lstat(beside(file, IGPU_LEDGER_SYNC_SUFFIX).path, &now) == 0 &&
         now.st_ino == request->st_ino &&
         now.st_mtim.tv_sec == request->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == request->st_mtim.tv_nsec && is_kept(file);
}

static bool await_answer(const struct igpu_ledger_file *file,
                         uint64_t deadline_ns) {
  const struct timespec pause = igpu_timespec(POLL_MS * IGPU_NS_PER_MS);
  while (is_pending(file) && igpu_now_ns() < deadline_ns)
    nanosleep(&pause, NULL);
  return !is_pending(file);
}

static void warn(const struct igpu_ledger_file *file, time_t now,
                 const struct igpu_error *why) {
  igpu_say("%s was written %.0f s ago, and later use is missing: %s",
           file->path, fmax((double)now - (double)file->written, 0), why->text);
}

/* A copy ends where it was made, which is news only if the range goes on. */
void igpu_ledgers_tell_of_age(const struct igpu_ledger_files *files,
                              struct igpu_range range, time_t now,
                              bool is_this_hosts) {
  struct igpu_error why;
  igpu_fail(&why, 0, "%s",
            is_this_hosts
                ? "collectd or export does not keep it now; start that, or see "
                  "its log"
                : "take a newer copy, unless its host has been off since");
  for (size_t i = 0; i < files->count; i++) {
    const struct igpu_ledger_file *file = &files->items[i];
    if ((is_this_hosts || range.until <= now) && range.since <= now &&
        file->written < range.until && is_kept(file) == 0)
      warn(file, now, &why);
  }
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
  igpu_fail(&why, 0, "collectd has not written within %d s; see its log",
            WAIT_S);
  for (size_t i = 0; i < files->count; i++) {
    struct igpu_ledger_file *file = &files->items[i];
    if (!await_answer(file, deadline_ns) ||
        (file->is_earlier &&
         (request(file) < 0 || !await_answer(file, deadline_ns))))
      warn(file, now, &why);
  }
}
