/* Simulated descriptors. Each is a real one with a row in a table; the row has
 * the inode, so a number that was closed behind our back is not mistaken. */
#include "preload.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#define MAX_FD 16384
#define MAX_TEXT 65536

static struct descriptor {
  _Atomic enum fd_kind kind;
  _Atomic uint64_t inode;
  /* As in a seq_file: made by a read at offset 0, kept for the later ones. */
  char *_Atomic text;
  _Atomic size_t text_size;
} table[MAX_FD];

static void forget(int fd) {
  table[fd].kind = FD_REAL;
  free(atomic_exchange(&table[fd].text, NULL));
}

int fd_track(int fd, enum fd_kind kind) {
  struct stat st;
  if (fd < 0)
    return fd;
  if (fd >= MAX_FD || REAL(fstat)(fd, &st) != 0) {
    REAL(close)(fd);
    return (int)libc_result(-EMFILE);
  }
  forget(fd);
  table[fd].inode = st.st_ino;
  table[fd].kind = kind;
  return fd;
}

static enum fd_kind look_up(int fd, struct stat *st) {
  fd_apply_revocations();
  if (fd < 0 || fd >= MAX_FD || table[fd].kind == FD_REAL)
    return FD_REAL;
  if (REAL(fstat)(fd, st) != 0 || st->st_ino != table[fd].inode)
    forget(fd);
  return table[fd].kind;
}

enum fd_kind fd_kind(int fd) {
  struct stat st;
  return look_up(fd, &st);
}

bool fd_may_be(int fd, enum fd_kind kind) {
  return fd >= 0 && fd < MAX_FD && table[fd].kind == kind;
}

void fd_apply_revocations(void) {
  static _Atomic int64_t applied;
  const int64_t latest = page->revocations;
  if (applied == latest || atomic_exchange(&applied, latest) == latest)
    return;
  for (int fd; (fd = (int)SIM_CALL("revoked", 0)) >= 0;) {
    forget(fd);
    REAL(close)(fd);
  }
}

HOOK int close(int fd) {
  const enum fd_kind kind = fd_kind(fd);
  if (kind == FD_NODE || kind == FD_PERF || kind == FD_TIMER ||
      kind == FD_FANOTIFY)
    SIM_CALL("close", fd);
  if (kind != FD_REAL)
    forget(fd);
  return REAL(close)(fd);
}

static int64_t fetch_text(int fd) {
  struct descriptor *row = &table[fd];
  char text[MAX_TEXT];
  const int64_t size = sim_call(&(struct sim_call){.op = "read.file",
                                                   .arg = {(int64_t)row->inode},
                                                   .out = text,
                                                   .out_capacity = MAX_TEXT});
  const size_t used = size < 0 ? 0 : size < MAX_TEXT ? (size_t)size : MAX_TEXT;
  /* No more than is needed, since it counts as the program's memory. */
  char *copy = realloc(row->text, used + 1);
  if (copy == NULL)
    return -ENOMEM;
  row->text = memcpy(copy, text, used);
  row->text_size = used;
  return size;
}

static ssize_t read_file(int fd, const struct stat *st, void *buffer,
                         size_t size, off64_t offset) {
  const unsigned mark = mark_of(st->st_mtime);
  const struct descriptor *row = &table[fd];
  if (mark & MARK_REMOVED)
    return libc_result(-st->st_mtim.tv_nsec);
  if (offset == 0 && ((mark & MARK_DYNAMIC) || page->trace)) {
    const int64_t result = fetch_text(fd);
    if (result < 0)
      return libc_result(result);
  }
  if (!(mark & MARK_DYNAMIC))
    return REAL(pread64)(fd, buffer, size, offset);
  if (row->text == NULL || (uint64_t)offset >= row->text_size)
    return 0;
  const size_t left = row->text_size - (size_t)offset;
  const size_t used = left < size ? left : size;
  memcpy(buffer, row->text + offset, used);
  return (ssize_t)used;
}

HOOK ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset) {
  struct stat st;
  return look_up(fd, &st) == FD_FILE ? read_file(fd, &st, buffer, size, offset)
                                     : REAL(pread64)(fd, buffer, size, offset);
}

HOOK ssize_t pread(int fd, void *buffer, size_t size, off_t offset) {
  return pread64(fd, buffer, size, offset);
}

HOOK ssize_t read(int fd, void *buffer, size_t size) {
  struct stat st;
  switch (look_up(fd, &st)) {
  case FD_FILE: {
    const ssize_t n = read_file(fd, &st, buffer, size, lseek(fd, 0, SEEK_CUR));
    if (n > 0)
      lseek(fd, n, SEEK_CUR);
    return n;
  }
  case FD_NODE:
  case FD_PERF:
  case FD_TIMER:
    return libc_result(sim_call(&(struct sim_call){
        .op = "read", .arg = {fd}, .out = buffer, .out_capacity = size}));
  case FD_UEVENT:
    return uevent_read(fd, buffer, size);
  case FD_FANOTIFY:
    return fanotify_read(fd, buffer, size);
  default:
    return REAL(read)(fd, buffer, size);
  }
}

FORTIFIED(ssize_t, __read_chk, (int fd, void *buffer, size_t size, size_t room),
          read(fd, buffer, fitting(size, room)))
FORTIFIED(ssize_t, __pread_chk,
          (int fd, void *buffer, size_t size, off_t offset, size_t room),
          pread64(fd, buffer, fitting(size, room), offset))
FORTIFIED(ssize_t, __pread64_chk,
          (int fd, void *buffer, size_t size, off64_t offset, size_t room),
          pread64(fd, buffer, fitting(size, room), offset))

HOOK off64_t lseek64(int fd, off64_t offset, int whence) {
  struct stat st;
  if (whence == SEEK_END && look_up(fd, &st) == FD_NODE)
    return (off64_t)libc_result(SIM_CALL("end", fd));
  return REAL(lseek64)(fd, offset, whence);
}

HOOK int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);

  const enum fd_kind kind = fd_kind(fd);
  if (kind != FD_NODE && kind != FD_PERF)
    return REAL(ioctl)(fd, request, argument);
  return (int)libc_result(
      SIM_CALL("ioctl", fd, (uint32_t)request, SIM_ADDRESS(argument)));
}

/* A perf descriptor without a ring buffer is always ready: hung up or broken.
 */
int fd_poll_perf(struct pollfd *fds, nfds_t count) {
  nfds_t first = 0;
  while (first < count && fd_kind(fds[first].fd) != FD_PERF)
    first++;
  if (first == count || REAL(poll)(fds, count, 0) < 0)
    return 0;

  int ready = 0;
  for (nfds_t i = 0; i < count; i++) {
    if (fd_kind(fds[i].fd) == FD_PERF)
      fds[i].revents = (short)SIM_CALL("poll", fds[i].fd);
    ready += fds[i].revents != 0;
  }
  return ready;
}
