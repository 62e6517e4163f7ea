/* What i915 and xe print in /proc/PID/fdinfo/FD about one client. */
#ifndef IGPU_LINUX_FDINFO_H
#define IGPU_LINUX_FDINFO_H

#include "linux/engine_class.h"
#include "linux/pci.h"

enum igpu_region { IGPU_REGION_VRAM, IGPU_REGION_SYSTEM, IGPU_REGION_COUNT };

struct igpu_fdinfo_class {
  uint64_t busy;    /* summed over the engines: ns on i915, ticks on xe */
  uint64_t clock;   /* xe only: the GPU's timestamp, in the same ticks */
  uint64_t engines; /* at least 1 */
};

/* Whether a job uses a client's memory. The kernel tells from Linux 6.8 on. */
enum igpu_memory_use {
  IGPU_MEMORY_UNTOLD,
  IGPU_MEMORY_INACTIVE,
  IGPU_MEMORY_ACTIVE
};

struct igpu_fdinfo {
  uint64_t id;
  char address[IGPU_ADDRESS_SIZE];
  bool in_ticks;
  enum igpu_memory_use memory_use;
  unsigned classes; /* a mask of those that have a busy counter */
  unsigned regions; /* a mask of those that have a size */
  struct igpu_fdinfo_class by_class[IGPU_CLASS_COUNT];
  uint64_t resident_bytes[IGPU_REGION_COUNT];
};

/* False unless the text is that of a client of i915 or xe. */
bool igpu_fdinfo_parse(const char *text, size_t length,
                       struct igpu_fdinfo *info);

#endif
