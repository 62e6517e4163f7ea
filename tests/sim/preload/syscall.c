/* perf_event_open and capabilities, which programs reach through syscall(). */
#include "preload.h"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

HOOK int capget(cap_user_header_t header, cap_user_data_t data);
HOOK int capset(cap_user_header_t header, cap_user_data_t data);

static long perf_event_open(const void *attr, int pid, int cpu, int group,
                            unsigned long flags) {
  fd_apply_revocations();
  const unsigned how = flags & PERF_FLAG_FD_CLOEXEC ? MFD_CLOEXEC : 0;
  const int fd = fd_track(memfd_create("perf_event", how), FD_PERF);
  if (fd < 0)
    return -1;
  const int64_t result = sim_call(&(struct sim_call){
      .op = "perf_event_open",
      .arg = {fd, pid, cpu, group, (int64_t)flags},
      .in = attr,
      .in_size = PERF_ATTR_SIZE_VER3,
  });
  if (result >= 0)
    return fd;
  REAL(close)(fd);
  return libc_result(result);
}

int capget(cap_user_header_t header, cap_user_data_t data) {
  if (REAL(syscall)(SYS_capget, header, data) != 0)
    return -1;
  if (data == NULL || sim_root[0] == '\0')
    return 0;
  return (int)libc_result(SIM_CALL("capget", header->pid, SIM_ADDRESS(data)));
}

/* The model decides; the process then gives up the same real capabilities. */
int capset(cap_user_header_t header, cap_user_data_t data) {
  if (sim_root[0] == '\0')
    return (int)REAL(syscall)(SYS_capset, header, data);
  struct __user_cap_data_struct real[_LINUX_CAPABILITY_U32S_3] = {0};
  if (REAL(syscall)(SYS_capget, header, real) != 0 ||
      libc_result(SIM_CALL("capset", SIM_ADDRESS(data))) != 0)
    return -1;
  for (size_t i = 0; i < _LINUX_CAPABILITY_U32S_3; i++) {
    real[i].permitted &= data[i].permitted;
    real[i].effective = real[i].permitted & data[i].effective;
    real[i].inheritable &= data[i].inheritable;
  }
  return (int)REAL(syscall)(SYS_capset, header, real);
}

/* intel_gpu_top tries this many CPUs in search of the PMU's. */
HOOK int get_nprocs_conf(void) {
  const int64_t count = SIM_CALL("cpus", 0);
  return count > 0 ? (int)count : REAL(get_nprocs_conf)();
}

/* Like libc's, this takes six arguments whatever the caller has passed. */
EARLY HOOK long syscall(long number, ...) {
  long a[6];
  va_list rest;
  va_start(rest, number);
  for (size_t i = 0; i < 6; i++)
    a[i] = va_arg(rest, long);
  va_end(rest);

  switch (sim_root[0] == '\0' ? -1 : number) {
  case SYS_perf_event_open:
    return perf_event_open((void *)a[0], (int)a[1], (int)a[2], (int)a[3],
                           (unsigned)a[4]);
  case SYS_capget:
    return capget((void *)a[0], (void *)a[1]);
  case SYS_capset:
    return capset((void *)a[0], (void *)a[1]);
  case SYS_pidfd_send_signal:
    /* As if the receiver slept uninterruptibly in the kernel. */
    return getenv("IGPU_SIM_UNKILLABLE") != NULL
               ? 0
               : REAL(syscall)(number, a[0], a[1], a[2], a[3]);
  case SYS_statx:
    return statx((int)a[0], (void *)a[1], (int)a[2], (unsigned)a[3],
                 (void *)a[4]);
  default:
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  }
}
