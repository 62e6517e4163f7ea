/* The library that puts the simulated machine behind libc. It knows no GPU: it
 * redirects paths into the machine's tree and forwards to the model whatever a
 * plain file cannot answer. Include this header first. */
#ifndef SIM_PRELOAD_H
#define SIM_PRELOAD_H

/* Each variant of a libc function is defined under its own name. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "../link.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOK __attribute__((visibility("default")))

/* For a hook that is called before a sanitizer is ready for checked code. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* The function that a hook hides. */
#define REAL(name)                                                             \
  ({                                                                           \
    static void *_Atomic next;                                                 \
    if (next == NULL)                                                          \
      next = dlsym(RTLD_NEXT, #name);                                          \
    (__typeof__(&(name)))(void *)next;                                         \
  })

/* A function that _FORTIFY_SOURCE calls in place of the plain one. */
#define FORTIFIED(type, name, parameters, expression)                          \
  HOOK type name parameters;                                                   \
  HOOK type name parameters { return expression; }

static inline size_t fitting(size_t size, size_t room) {
  if (size > room)
    abort();
  return size;
}

/* Written by the model (page.py). */
struct page {
  int64_t stepped;
  int64_t monotonic_ns;
  int64_t boottime_offset_ns;
  int64_t realtime_offset_ns;
  int64_t patience_permille;
  int64_t sleeps_advance;
  int64_t real_proc;
  int64_t trace;
  int64_t revocations;
  int64_t stat_cost_ns;
  int64_t first_sleeper, real_sleeper;
};

/* All zero while there is no machine. */
extern const volatile struct page *page;
/* The machine's folder, or "". */
extern char sim_root[];

/* An entry of the tree carries its nature in its modification time (tree.py):
 * the seconds are MARK_BASE plus these flags, the nanoseconds an argument. */
#define MARK_BASE 0x51300
enum mark {
  MARK_SIZED = 1,    /* argument: the size that stat shows */
  MARK_DYNAMIC = 2,  /* the model answers reads */
  MARK_GUARDED = 4,  /* the model decides who may open it */
  MARK_NODE = 8,     /* argument: the DRM minor */
  MARK_REMOVED = 16, /* argument: the errno of a read */
  MARK_DENIED = 32,  /* stat and open fail with EACCES */
  MARK_ALL = 63,
};

static inline unsigned mark_of(int64_t mtime_seconds) {
  const int64_t flags = mtime_seconds - MARK_BASE;
  return flags > 0 && flags <= MARK_ALL ? (unsigned)flags : 0;
}

/* Turns the model's 0 or -errno into libc's convention. */
static inline long libc_result(int64_t result) {
  if (result >= 0)
    return (long)result;
  errno = (int)-result;
  return -1;
}

/* Returns `path` itself, or its place in the tree, which is put in `buffer`. */
const char *redirect(int dirfd, const char *path, char buffer[PATH_MAX]);
#define AT(dirfd, path) redirect(dirfd, path, __builtin_alloca(PATH_MAX))
#define PATH(path) AT(AT_FDCWD, path)

enum fd_kind {
  FD_REAL,
  FD_FILE,
  FD_NODE,
  FD_PERF,
  FD_UEVENT,
  FD_TIMER,
  FD_FANOTIFY
};

/* Returns `fd`, or closes it and fails if its number is too high to track. */
int fd_track(int fd, enum fd_kind kind);
enum fd_kind fd_kind(int fd);
/* A first look, which makes no call. */
bool fd_may_be(int fd, enum fd_kind kind);
/* Closes the descriptors that a driver has taken away from this process. */
void fd_apply_revocations(void);
/* Answers for the perf descriptors among `fds`; 0 if there are none. */
int fd_poll_perf(struct pollfd *fds, nfds_t count);

ssize_t uevent_read(int fd, void *buffer, size_t size);
ssize_t fanotify_read(int fd, void *buffer, size_t size);
/* Tells the model that this thread has dealt with the events that it read. */
void fanotify_settle(void);

/* In stepped time, the CPU clock of a thread moves only with its stat calls. */
extern __thread int64_t thread_cpu_ns;

#endif
