/* Each GT's time awake, slice by slice, and from it the interval's idle time
 * and mean clocks. No clock and no I/O. */
#ifndef IGPU_COLLECT_GT_TIME_H
#define IGPU_COLLECT_GT_TIME_H

#include "collect/slice.h"

/* Zeroed at the start. */
struct igpu_gt_time {
  double asleep_s;                   /* since residency was last read */
  uint64_t sampled_ns[IGPU_MAX_GTS]; /* when its clocks last were */

  struct igpu_gt_sums {
    double span_s, awake_s, unmeasured_s;
    bool was_held;
    double unsampled_s; /* awake since the last sample */
    bool has_sample;
    double actual_hz, requested_hz; /* in the last sample */
    double actual_cycles, requested_cycles;
  } sums[IGPU_MAX_GTS]; /* of the interval */
};

/* Sets `awake_s`, `awake_gts` and `follows_sleep` of a slice that has the rest.
 */
void igpu_gt_time_measure(const struct igpu_gt_time *time,
                          const struct igpu_residency_report *residency,
                          struct igpu_slice *slice);

void igpu_gt_time_add(struct igpu_gt_time *time, const struct igpu_slice *slice,
                      double span_s,
                      const struct igpu_residency_report *residency,
                      const struct igpu_clocks_report *clocks);

/* A mask of the GTs that have been awake in this interval, and never when their
 * clocks could be sampled. */
unsigned igpu_gt_time_unsampled(const struct igpu_gt_time *time);

/* These are NaN where the interval's time was not measured. */
double igpu_gt_idle_share(const struct igpu_gt_sums *sums);
double igpu_gt_mean_hz(const struct igpu_gt_sums *sums, bool is_actual);

#endif
