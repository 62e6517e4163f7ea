/* fanotify. A group is a FIFO, which fanotify.py keeps readable while events
 * wait. Reading and answering them are calls to the model. */
#include "preload.h"

#include <sys/fanotify.h>

HOOK int fanotify_init(unsigned flags, unsigned event_flags) {
  if (sim_root[0] == '\0')
    return REAL(fanotify_init)(flags, event_flags);
  const int64_t number = SIM_CALL("fanotify.init", flags, event_flags);
  if (number < 0)
    return (int)libc_result(number);
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/fanotify%d", sim_root, (int)number);
  const int how = O_RDONLY | O_NONBLOCK | (flags & FAN_CLOEXEC ? O_CLOEXEC : 0);
  const int fd = fd_track(REAL(open)(path, how), FD_FANOTIFY);
  if (fd >= 0)
    SIM_CALL("fanotify.opened", fd, number);
  return fd;
}

HOOK int fanotify_mark(int fd, unsigned flags, uint64_t mask, int dirfd,
                       const char *path) {
  if (fd_kind(fd) != FD_FANOTIFY)
    return REAL(fanotify_mark)(fd, flags, mask, dirfd, path);
  return (int)libc_result(
      sim_call(&(struct sim_call){.op = "fanotify.mark",
                                  .arg = {fd, flags, (int64_t)mask},
                                  .in = path,
                                  .in_size = strlen(path)}));
}

static __thread bool has_read;

void fanotify_settle(void) {
  if (has_read)
    SIM_CALL("fanotify.settled", 0);
  has_read = false;
}

/* Gives one event at a time, whatever the room. */
ssize_t fanotify_read(int fd, void *buffer, size_t size) {
  struct {
    uint32_t mask;
    int32_t thread;
    char path[PATH_MAX];
  } told = {0};
  if (size < FAN_EVENT_METADATA_LEN)
    return libc_result(-EINVAL);
  has_read = true;
  const int64_t result =
      sim_call(&(struct sim_call){.op = "read",
                                  .arg = {fd},
                                  .out = &told,
                                  .out_capacity = sizeof told - 1});
  if (result < 0)
    return libc_result(result);
  const struct fanotify_event_metadata event = {
      .event_len = FAN_EVENT_METADATA_LEN,
      .vers = FANOTIFY_METADATA_VERSION,
      .metadata_len = FAN_EVENT_METADATA_LEN,
      .mask = told.mask,
      .fd = REAL(open)(told.path, O_PATH | O_CLOEXEC),
      .pid = told.thread};
  SIM_CALL("fanotify.delivered", fd, event.fd);
  if (event.fd < 0)
    return -1;
  memcpy(buffer, &event, sizeof event);
  return sizeof event;
}

HOOK ssize_t write(int fd, const void *data, size_t size) {
  struct fanotify_response response;
  if (size != sizeof response || !fd_may_be(fd, FD_FANOTIFY) ||
      fd_kind(fd) != FD_FANOTIFY)
    return REAL(write)(fd, data, size);
  memcpy(&response, data, size);
  const int64_t result =
      SIM_CALL("fanotify.answer", fd, response.fd, response.response);
  return result < 0 ? libc_result(result) : (ssize_t)size;
}
