/* From a PMU's events to seconds. */
#ifndef IGPU_SOURCES_PMU_COUNTS_H
#define IGPU_SOURCES_PMU_COUNTS_H

#include "sources/reports.h"

/* What the events count beside the device's load, summed over an interval. */
struct igpu_pmu_sums {
  double open_s, interrupts; /* the second is NaN without such an event */
  bool counts_guests;
  double (*function_s)[IGPU_MAX_ENGINES]; /* a row for each, if there are any */

  /* Until three samples of a GT that is awake have shown the length of a tick.
   */
  double ns_per_tick;
  double crystal_hz; /* that the last span has shown, or 0 */
  double clock_ticks, clock_ns, busy_ticks[IGPU_MAX_ENGINES];
};

/* Reads the open events. Leaves `gts` and the two stamps of `counts` alone. */
int igpu_pmu_sample(struct igpu_pmu *pmu, struct igpu_pmu_counts *counts,
                    struct igpu_pmu_sums *sums);

/* Right after the opening: whether the first GT rests, or may. */
bool igpu_pmu_is_at_rest(struct igpu_pmu *pmu);

#endif
