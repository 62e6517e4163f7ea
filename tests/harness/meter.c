/* Counts what the measured code asks of libc (meter.py). It is preloaded ahead
 * of the simulator, and counts a call only if it comes straight from a file
 * named in $IGPU_METER_CALLERS, so the simulator's own calls are left out.
 *
 * Counts go to the file $IGPU_METER, which all processes share. Each function
 * is forwarded as six words, whatever it takes. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SLOTS = 128 };

static struct slot {
  char name[29];
  uint8_t system_calls, waits, allocations; /* in each call */
  _Atomic uint64_t count;
} * slots;
static const char *callers;

__attribute__((constructor)) static void attach(void) {
  const char *path = getenv("IGPU_METER");
  callers = getenv("IGPU_METER_CALLERS");
  FILE *file = path && callers ? fopen(path, "r+e") : NULL;
  if (!file)
    return;
  void *shared = mmap(NULL, SLOTS * sizeof *slots, PROT_READ | PROT_WRITE,
                      MAP_SHARED, fileno(file), 0);
  slots = shared == MAP_FAILED ? NULL : shared;
  fclose(file);
}

static bool is_measured(const void *address) {
  Dl_info about;
  if (!dladdr(address, &about) || !about.dli_fname)
    return false;
  const char *slash = strrchr(about.dli_fname, '/');
  return strstr(callers, slash ? slash + 1 : about.dli_fname) != NULL;
}

static void count(size_t index, const struct slot *cost, const void *caller) {
  if (!slots || !is_measured(caller))
    return;
  memcpy(&slots[index], cost, offsetof(struct slot, count));
  slots[index].count++;
}

typedef long words(long, long, long, long, long, long);

/* Some glibc releases answer dlsym with the oldest version of these. */
static words *find_next(const char *name) {
  const bool has_versions = strncmp(name, "pthread_cond_", 13) == 0 &&
                            strcmp(name, "pthread_cond_timedwait") != 0;
  void *next = has_versions ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : NULL;
  return (words *)(next ? next : dlsym(RTLD_NEXT, name));
}

#define COUNTED(name, ...)                                                     \
  __attribute__((visibility("default"))) words counted_##name __asm__(#name);  \
  long counted_##name(long a, long b, long c, long d, long e, long f) {        \
    static const struct slot cost = {#name, __VA_ARGS__, 0};                   \
    static words *_Atomic next;                                                \
    if (!next)                                                                 \
      next = find_next(#name);                                                 \
    count(__COUNTER__, &cost, __builtin_return_address(0));                    \
    const long result = next(a, b, c, d, e, f);                                \
    /* A tail call would make the simulator's calls seem to be the caller's.   \
     */                                                                        \
    __asm__ volatile("" ::: "memory");                                         \
    return result;                                                             \
  }
#define CALL(name) COUNTED(name, 1, 0, 0)
#define WAIT(name) COUNTED(name, 1, 1, 0)
#define ALLOCATION(name) COUNTED(name, 0, 0, 1)

/* clang-format off */
CALL(open64) CALL(openat64) CALL(__open64_2) CALL(__openat64_2) CALL(close)
CALL(read) CALL(__read_chk) CALL(pread64) CALL(__pread64_chk) CALL(write)
CALL(pwrite64) CALL(faccessat)
CALL(lseek64) CALL(ioctl) CALL(fcntl64) CALL(syscall) CALL(getrusage)
CALL(stat64) CALL(lstat64) CALL(fstat64) CALL(fstatat64) CALL(statx)
CALL(access) CALL(readlink) CALL(readlinkat) CALL(__readlink_chk)
CALL(getdents64) CALL(closedir) CALL(fclose) CALL(fflush)
CALL(recv) CALL(recvfrom) CALL(recvmsg) CALL(send) CALL(sendmsg)
CALL(timerfd_settime) CALL(inotify_add_watch)
CALL(pthread_cond_broadcast) CALL(pthread_cond_signal)

WAIT(poll) WAIT(__poll_chk) WAIT(ppoll) WAIT(nanosleep) WAIT(usleep)
/* The mutex comes back marked as contended, so unlocking it is a call too. */
COUNTED(pthread_cond_wait, 2, 1, 0) COUNTED(pthread_cond_timedwait, 2, 1, 0)

ALLOCATION(malloc) ALLOCATION(calloc) ALLOCATION(realloc)
ALLOCATION(reallocarray) ALLOCATION(strdup) ALLOCATION(strndup)

/* With the calls that glibc makes for a short folder or file, read through. */
COUNTED(opendir, 4, 0, 1) COUNTED(fdopendir, 5, 0, 1) COUNTED(fopen64, 3, 0, 2)
COUNTED(rewinddir, 3, 0, 0)

_Static_assert(__COUNTER__ <= SLOTS, "too many calls");
/* clang-format on */
