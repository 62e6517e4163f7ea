/* What the kernel lets this process do, for choosing the right remedy and for
 * telling a figure from the 0 that stands in for it. */
#ifndef IGPU_LINUX_PRIVILEGE_H
#define IGPU_LINUX_PRIVILEGE_H

#include "base/base.h"

/* The kernel's numbers. Headers before Linux 5.8 lack the last. */
enum igpu_capability {
  IGPU_CAP_DAC_OVERRIDE = 1,
  IGPU_CAP_DAC_READ_SEARCH = 2,
  IGPU_CAP_SYS_PTRACE = 19,
  IGPU_CAP_SYS_ADMIN = 21,
  IGPU_CAP_PERFMON = 38
};

/* A mask of those that the calling thread has in effect. */
uint64_t igpu_capabilities(void);

/* Whether the calling thread has it in effect; false if that cannot be learnt.
 * One that is held inside a user namespace counts here, but not to a driver. */
bool igpu_capable(enum igpu_capability capability);

/* CAP_PERFMON, or CAP_SYS_ADMIN, which the kernel takes in its place. */
bool igpu_perfmon_capable(void);

/* Reads a setting such as "kernel/perf_event_paranoid". Returns 0 or a negative
 * errno. */
int igpu_sysctl(const char *name, int64_t *value);

/* Both are false if that cannot be learnt. Distributions backport, so these are
 * only for what no probe can tell. */
bool igpu_kernel_predates(unsigned major, unsigned minor);
bool igpu_kernel_is_at_least(unsigned major, unsigned minor);

#endif
