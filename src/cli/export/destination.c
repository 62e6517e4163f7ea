#include "cli/export/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int explain(int code, const char *path, struct igpu_error *error) {
  const char *remedy = "check the path and the disk";
  if (code == -ENOENT)
    remedy = "make its folder, or give another --out";
  else if (code == -EACCES || code == -EPERM || code == -EROFS)
    remedy = "let this user write to its folder, or give another --out";
  else if (code == -ENOSPC || code == -EDQUOT)
    remedy = "make room on the disk";
  return igpu_fail(error, code, "cannot write %s: %m; %s", path, remedy);
}

/* Its name does not end in .prom, so node_exporter passes over it. The folder
 * may be another user's, so no link is followed. */
static int open_draft(const char *path, char draft[PATH_MAX]) {
  if (snprintf(draft, PATH_MAX, "%s.draft", path) >= PATH_MAX)
    return -ENAMETOOLONG;
  unlink(draft);
  const int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  return fd < 0 ? -errno : fd;
}

int igpu_export_file_check(const char *path, struct igpu_error *error) {
  struct stat status;
  if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return igpu_fail(error, -EINVAL,
                     "%s is a folder, a link or a device, which cannot be "
                     "replaced; name a plain file, or leave out --out",
                     path);
  char draft[PATH_MAX];
  const int fd = open_draft(path, draft);
  if (fd < 0)
    return explain(fd, path, error);
  close(fd);
  unlink(draft);
  return 0;
}

static int write_some(int fd, struct igpu_span *text, size_t length) {
  const ssize_t written = write(fd, text->at, length);
  if (written < 0)
    return errno == EAGAIN || errno == EINTR ? 0 : -errno;
  *text =
      (struct igpu_span){text->at + written, text->length - (size_t)written};
  return 0;
}

int igpu_export_file_replace(const char *path, struct igpu_span text,
                             struct igpu_error *error) {
  char draft[PATH_MAX];
  const int fd = open_draft(path, draft);
  int code = IGPU_MIN(fd, 0);
  while (code == 0 && text.length > 0)
    code = write_some(fd, &text, text.length);
  if (fd >= 0 && close(fd) < 0)
    code = -errno;
  if (code == 0 && rename(draft, path) == 0)
    return 0;
  code = explain(code < 0 ? code : -errno, path, error);
  unlink(draft);
  unlink(path);
  return code;
}

/* A pipe that has room takes PIPE_BUF bytes at once, and every line is shorter.
 */
int igpu_export_print(struct igpu_span text, struct igpu_child *signals,
                      struct igpu_error *error) {
  int code = 0;
  while (code == 0 && text.length > 0) {
    struct pollfd fds[] = {{.fd = STDOUT_FILENO, .events = POLLOUT},
                           {.fd = signals->signals, .events = POLLIN}};
    poll(fds, IGPU_COUNT(fds), signals->over ? 0 : -1);
    const char *end = memrchr(text.at, '\n', IGPU_MIN(text.length, PIPE_BUF));
    if (fds[0].revents)
      code = write_some(STDOUT_FILENO, &text, (size_t)(end + 1 - text.at));
    else if (signals->over)
      break;
    else
      igpu_child_attend(signals);
  }
  return code < 0
             ? igpu_fail(error, code, "cannot write to standard output: %m")
             : 0;
}
