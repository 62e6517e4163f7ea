#include "linux/fanotify_group.h"

#include "linux/fd_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* Older C libraries lack this name. */
#ifndef FAN_REPORT_TID
#define FAN_REPORT_TID 0x100
#endif

/* A queue that overflows lets opens through. */
int igpu_fanotify_open(int access) {
  const int group =
      fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK |
                        FAN_REPORT_TID | FAN_UNLIMITED_QUEUE,
                    (unsigned)(access | O_CLOEXEC));
  if (group < 0)
    return -errno;
  if (igpu_fd_may_keep(group, IGPU_FD_ESSENTIAL))
    return group;
  close(group);
  return -EMFILE;
}

int igpu_fanotify_mark(int group, const char *path) {
  const uint64_t events = FAN_OPEN_PERM | FAN_OPEN | FAN_CLOSE;
  return fanotify_mark(group, FAN_MARK_ADD, events, AT_FDCWD, path) < 0 ? -errno
                                                                        : 0;
}

bool igpu_fanotify_unmark_all(int group) {
  fanotify_mark(group, FAN_MARK_FLUSH, 0, AT_FDCWD, "/");
  return poll(&(struct pollfd){.fd = group, .events = POLLIN}, 1, 0) == 0;
}

/* A read of several events would hide the loss of any but the first. */
int igpu_fanotify_next(int group, struct igpu_fanotify_event *event) {
  struct fanotify_event_metadata raw;
  const ssize_t length = read(group, &raw, sizeof raw);
  if (length < 0)
    return -errno;
  if (length != sizeof raw || raw.fd < 0)
    return -EIO;
  struct stat status = {0};
  const int code = fstat(raw.fd, &status) < 0 ? -errno : 0;
  *event = (struct igpu_fanotify_event){
      .asks = raw.mask & FAN_OPEN_PERM,
      .has_opened = raw.mask & FAN_OPEN,
      .has_closed_writing = raw.mask & FAN_CLOSE_WRITE,
      .has_closed_reading = raw.mask & FAN_CLOSE_NOWRITE,
      .thread = (unsigned)raw.pid,
      .inode = status.st_ino,
      .fd = raw.fd};
  if (event->asks)
    return 0;
  close(raw.fd);
  event->fd = -1;
  return code;
}

/* This fails only if the opener has been killed meanwhile. */
void igpu_fanotify_allow(int group, int fd) {
  const struct fanotify_response response = {.fd = fd, .response = FAN_ALLOW};
  const ssize_t written = write(group, &response, sizeof response);
  (void)written;
  close(fd);
}
