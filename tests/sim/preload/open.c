/* Opening files, folders and streams. */
#include "preload.h"

#include <dirent.h>
#include <stdarg.h>

static int64_t ask_model(const char *path, int fd, uint64_t inode, int flags) {
  return sim_call(
      &(struct sim_call){.op = "open",
                         .arg = {(int64_t)inode, fd, flags, gettid()},
                         .in = path,
                         .in_size = strlen(path)});
}

/* Lets the model refuse a descriptor that may lie in the tree, and tracks it.
 */
static int admit(const char *path, int fd, int flags) {
  struct stat st;
  if (REAL(fstat)(fd, &st) != 0)
    return fd;
  const unsigned mark = mark_of(st.st_mtime);
  const bool writes = mark != 0 && (flags & O_ACCMODE) != O_RDONLY;

  int64_t verdict = 0;
  if (mark & MARK_DENIED)
    verdict = -EACCES;
  else if (page->trace || writes || (mark & (MARK_GUARDED | MARK_NODE)))
    verdict = ask_model(path, fd, st.st_ino, flags);
  if (verdict < 0) {
    REAL(close)(fd);
    return (int)libc_result(verdict);
  }
  if (mark == 0 || !S_ISREG(st.st_mode))
    return fd;
  return fd_track(fd, mark & MARK_NODE ? FD_NODE : FD_FILE);
}

static int open_file(int dirfd, const char *path, int flags, mode_t mode) {
  fd_apply_revocations();
  const char *actual = AT(dirfd, path);
  const bool redirected = actual != path;
  if (redirected && strncmp(path, "/run/", 5) != 0)
    flags &= ~(O_CREAT | O_TRUNC);

  const int fd = REAL(openat)(dirfd, actual, flags, mode);
  const bool may_be_ours = redirected || (path[0] != '/' && dirfd >= 0) ||
                           strncmp(path, "/proc/self/fd/", 14) == 0;
  if (!may_be_ours || (flags & O_PATH))
    return fd;
  if (fd >= 0)
    return admit(path, fd, flags);
  const int64_t verdict = page->trace ? ask_model(path, -1, 0, flags) : 0;
  return verdict < 0 ? (int)libc_result(verdict) : -1;
}

#define MODE_AFTER(flags)                                                      \
  ({                                                                           \
    va_list rest;                                                              \
    va_start(rest, flags);                                                     \
    const bool creates =                                                       \
        ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE;                 \
    const mode_t mode = creates ? va_arg(rest, mode_t) : 0;                    \
    va_end(rest);                                                              \
    mode;                                                                      \
  })

#define OPEN(bits, extra)                                                      \
  HOOK int open##bits(const char *path, int flags, ...) {                      \
    return open_file(AT_FDCWD, path, flags | (extra), MODE_AFTER(flags));      \
  }                                                                            \
  HOOK int openat##bits(int dirfd, const char *path, int flags, ...) {         \
    return open_file(dirfd, path, flags | (extra), MODE_AFTER(flags));         \
  }                                                                            \
  FORTIFIED(int, __open##bits##_2, (const char *path, int flags),              \
            open_file(AT_FDCWD, path, flags | (extra), 0))                     \
  FORTIFIED(int, __openat##bits##_2, (int dirfd, const char *path, int flags), \
            open_file(dirfd, path, flags | (extra), 0))

OPEN(, 0)
OPEN(64, O_LARGEFILE)

HOOK DIR *opendir(const char *path) {
  if (PATH(path) == path)
    return REAL(opendir)(path);
  const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return fd < 0 ? NULL : fdopendir(fd);
}

/* stdio reads without passing through read(), so it needs a stream of ours. */
static ssize_t stream_read(void *cookie, char *buffer, size_t size) {
  return read((int)(intptr_t)cookie, buffer, size);
}

static int stream_seek(void *cookie, off64_t *offset, int whence) {
  *offset = lseek64((int)(intptr_t)cookie, *offset, whence);
  return *offset < 0 ? -1 : 0;
}

static int stream_close(void *cookie) { return close((int)(intptr_t)cookie); }

HOOK FILE *fdopen(int fd, const char *mode) {
  if (fd_kind(fd) != FD_FILE)
    return REAL(fdopen)(fd, mode);
  const cookie_io_functions_t functions = {
      .read = stream_read, .seek = stream_seek, .close = stream_close};
  FILE *stream = fopencookie((void *)(intptr_t)fd, mode, functions);
  if (stream != NULL)
    stream->_fileno = fd;
  return stream;
}

HOOK FILE *fopen64(const char *path, const char *mode) {
  const char *actual = PATH(path);
  if (actual == path || strncmp(path, "/run/", 5) == 0)
    return REAL(fopen64)(actual, mode);
  const bool writes = mode[0] != 'r' || strchr(mode, '+') != NULL;
  const int fd = open(path, (writes ? O_RDWR : O_RDONLY) |
                                (strchr(mode, 'e') ? O_CLOEXEC : 0));
  return fd < 0 ? NULL : fdopen(fd, mode);
}

HOOK FILE *fopen(const char *path, const char *mode) {
  return fopen64(path, mode);
}
