/* What plain files cannot be of a busy i915 card: its perf events, its render
 * node, and the fanotify groups that guard it. Each call still enters the
 * kernel once, and no other process takes part. $IGPU_AWAKE is the share of
 * time in which the card works, on its first engine. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <i915_drm.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the kernel's calls pass integers */

#define HOOK __attribute__((visibility("default")))
enum { MOST_FDS = 4096, MOST_EVENTS = 64, PERIOD_NS = 250000000 };

static struct group {
  size_t count;
  uint64_t configs[MOST_EVENTS];
} groups[MOST_FDS]; /* by the descriptor of the leader */

static long (*enter)(long number, ...);
static double awake;

__attribute__((constructor)) static void start(void) {
  enter = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  const char *share = getenv("IGPU_AWAKE");
  awake = share ? strtod(share, NULL) : 1;
}

/* The card works at the start of each period, and rests for the remainder. */
static uint64_t count_at(uint64_t config, uint64_t now_ns) {
  const uint64_t job_ns = (uint64_t)(awake * PERIOD_NS);
  const uint64_t phase_ns = now_ns % PERIOD_NS;
  const uint64_t awake_ns =
      now_ns / PERIOD_NS * job_ns + (phase_ns < job_ns ? phase_ns : job_ns);
  switch (config) {
  case I915_PMU_ENGINE_BUSY(0, 0):
  case I915_PMU_SOFTWARE_GT_AWAKE_TIME:
    return awake_ns;
  case I915_PMU_RC6_RESIDENCY:
    return now_ns - awake_ns;
  case I915_PMU_ACTUAL_FREQUENCY:
  case I915_PMU_REQUESTED_FREQUENCY:
  case I915_PMU_INTERRUPTS:
    return awake_ns / 500000; /* 2,000 a second */
  default:
    return 0;
  }
}

HOOK long syscall(long number, ...) {
  long a[6];
  va_list rest;
  va_start(rest, number);
  for (size_t i = 0; i < 6; i++)
    a[i] = va_arg(rest, long);
  va_end(rest);
  if (number != SYS_perf_event_open)
    return enter(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  const int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  const int leader = (int)a[3] < 0 ? fd : (int)a[3];
  if (fd < 0 || leader >= MOST_FDS || groups[leader].count == MOST_EVENTS)
    abort();
  groups[leader].configs[groups[leader].count++] =
      ((const struct perf_event_attr *)a[0])->config;
  return fd;
}

HOOK int close(int fd) {
  if (fd >= 0 && fd < MOST_FDS)
    groups[fd].count = 0;
  return (int)enter(SYS_close, fd);
}

/* Not by its name, which the headers may have defined already. */
HOOK ssize_t read_events(int fd, void *bytes, size_t size) __asm__("read");
ssize_t read_events(int fd, void *bytes, size_t size) {
  static ssize_t (*next)(int, void *, size_t);
  if (!next)
    next = (ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read");
  const ssize_t length = next(fd, bytes, size);
  if (fd < 0 || fd >= MOST_FDS || !groups[fd].count)
    return length;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t *reply = bytes;
  reply[0] = groups[fd].count;
  reply[1] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  for (size_t i = 0; i < groups[fd].count; i++)
    reply[2 + i] = count_at(groups[fd].configs[i], reply[1]);
  return length;
}

/* Nothing is unbound here, so a group is a descriptor that stays silent. */
HOOK int fanotify_init(unsigned flags, unsigned event_flags) {
  (void)flags, (void)event_flags;
  return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

HOOK int fanotify_mark(int group, unsigned flags, uint64_t mask, int folder,
                       const char *path) {
  (void)group, (void)flags, (void)mask;
  return faccessat(folder, path, F_OK, 0);
}

HOOK int stat(const char *path, struct stat *status) {
  const int result = fstatat(AT_FDCWD, path, status, 0);
  static const char node[] = "/dev/dri/renderD";
  if (result == 0 && strncmp(path, node, strlen(node)) == 0) {
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev =
        makedev(226, (unsigned)strtoul(path + strlen(node), NULL, 10));
  }
  return result;
}

static void answer(struct drm_i915_query_item *item) {
  struct drm_i915_query_memory_regions *reply =
      (void *)(uintptr_t)item->data_ptr;
  if (item->query_id == DRM_I915_QUERY_MEMORY_REGIONS && item->length) {
    reply->num_regions = 1;
    reply->regions[0] = (struct drm_i915_memory_region_info){
        .region.memory_class = I915_MEMORY_CLASS_DEVICE,
        .probed_size = 1ULL << 34,
        .unallocated_size = 1ULL << 33};
  }
  item->length = item->query_id == DRM_I915_QUERY_MEMORY_REGIONS
                     ? (int)(sizeof *reply + sizeof *reply->regions)
                     : -EINVAL;
}

HOOK int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  const int result = (int)enter(SYS_ioctl, fd, request, argument);
  if (request == PERF_EVENT_IOC_ID)
    *(uint64_t *)argument = (uint64_t)fd;
  else if (request == DRM_IOCTL_I915_QUERY)
    answer((void *)(uintptr_t)((struct drm_i915_query *)argument)->items_ptr);
  else if (request != DRM_IOCTL_I915_GEM_THROTTLE)
    return result;
  return 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */
