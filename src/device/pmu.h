/* What a driver's PMU counts, in terms that are the same for all drivers. */
#ifndef IGPU_DEVICE_PMU_H
#define IGPU_DEVICE_PMU_H

#include "device/driver.h"
#include "linux/perf.h"

enum {
  IGPU_MAX_INSTANCES = 32, /* of one class, on i915 */
  IGPU_MAX_FUNCTIONS = 64,
  IGPU_ALL_FUNCTIONS = -1, /* in place of an SR-IOV function */
  IGPU_WALL_CLOCK = -1     /* in place of an engine's clock event */
};

enum igpu_role {
  IGPU_ROLE_BUSY, /* these three are of an engine, in the units of its clock */
  IGPU_ROLE_WAIT,
  IGPU_ROLE_SEMA,
  IGPU_ROLE_CLOCK,       /* ticks that an engine could have been busy for */
  IGPU_ROLE_ALLOTMENT,   /* the same, for one function's share of the time */
  IGPU_ROLE_GUEST_CLOCK, /* stands still if the firmware counts no guests */
  IGPU_ROLE_IDLE,        /* these two are of a GT, in ns */
  IGPU_ROLE_AWAKE,
  IGPU_ROLE_INTERRUPTS
};

struct igpu_meaning {
  enum igpu_role role;
  unsigned unit; /* an index into the engines or the device's GTs */
  int function;
};

/* Kinds of events that the device's load can do without. Where descriptors are
 * short, a kind is left out as a whole. */
enum igpu_extra { IGPU_EXTRA_FUNCTIONS, IGPU_EXTRA_WAITS, IGPU_EXTRA_COUNT };

/* The first four are for its user to set. The engines, functions and meanings
 * outlast a closed group. */
struct igpu_pmu {
  const struct igpu_device *device;
  bool is_for_waits;  /* and for nothing else */
  unsigned gts;       /* a mask of those to count, where that costs anything */
  int function_count; /* the host's and the guests'; 0 without guests */

  struct igpu_perf_group group;
  size_t event_count;
  struct igpu_meaning meanings[IGPU_MAX_EVENTS]; /* one for each event */
  struct igpu_engines engines;
  int clocks[IGPU_MAX_ENGINES]; /* of each engine, an index into the events */
  bool
      clock_lags; /* it catches up later, and so tells only the rate of ticks */
  /* Busy time is brought up to date only by a read while the engine's GT is
   * awake. */
  bool busy_lags;
  unsigned extras, barred, left_out; /* masks; the first of those it has */
};

extern const struct igpu_pmu_ops igpu_i915_pmu, igpu_xe_pmu;

/* Opens the events of a PMU that was found, and reads them once. -ENOTSUP if
 * none counts the engines of the whole device. */
int igpu_pmu_start(struct igpu_pmu *pmu);

/* The rest is for the drivers. This one looks for the PMU that is named after
 * the driver and a PCI address. */
int igpu_pmu_find_named(struct igpu_pmu *pmu, const char *address);

/* These two return the index of what they add, or a negative errno. */
int igpu_pmu_add_engine(struct igpu_pmu *pmu, enum igpu_class class, int tile);
int igpu_pmu_add_event(struct igpu_pmu *pmu, uint64_t config,
                       struct igpu_meaning meaning);

/* Returns 0, also if the kind is left out, or a negative errno. */
int igpu_pmu_add_extra(struct igpu_pmu *pmu, enum igpu_extra kind,
                       uint64_t config, struct igpu_meaning meaning);

#endif
