/* The time between two looks at a GPU, and what was observed of it. */
#ifndef IGPU_COLLECT_SLICE_H
#define IGPU_COLLECT_SLICE_H

#include "sources/reports.h"

#include <math.h>

struct igpu_slice {
  const struct igpu_device *device;
  uint64_t end_ns;
  double interval_s;
  double active_s;   /* in which the GPU may have worked */
  double past_share; /* of that, in earlier intervals */
  bool follows_sleep;
  bool is_overdue; /* looks in it were starved, stuck or failed */

  double awake_s[IGPU_MAX_GTS]; /* NaN if it was not measured */
  unsigned awake_gts;           /* at its end; also those not known to rest */
  unsigned held_gts;            /* that we kept out of C6 */

  const struct igpu_pmu_events *events; /* as they were during the slice */
  const struct igpu_pmu_counts *counts;
  const struct igpu_clients_report *clients;
};

/* The longest time awake among some GTs, or NaN. */
static inline double igpu_slice_awake_s(const struct igpu_slice *slice,
                                        unsigned gts) {
  double most_s = 0;
  for (unsigned gt = 0; gt < IGPU_MAX_GTS; gt++)
    if (gts & 1U << gt && !(slice->awake_s[gt] <= most_s) && !isnan(most_s))
      most_s = slice->awake_s[gt];
  return most_s;
}

/* The work on some classes: in all, and on the busiest engine or class. */
struct igpu_work_sum {
  double all_s, most_s;
};

static inline void igpu_work_sum_add(struct igpu_work_sum *sum, double work_s) {
  sum->all_s += fmax(work_s, 0);
  sum->most_s = fmax(sum->most_s, work_s);
}

static inline struct igpu_work_sum
igpu_slice_events_work(const struct igpu_slice *slice, unsigned classes) {
  const struct igpu_engines *engines = &slice->events->engines;
  struct igpu_work_sum sum = {0};
  for (unsigned i = 0; i < engines->count; i++)
    if (classes & 1U << engines->items[i].class)
      igpu_work_sum_add(&sum, slice->counts->busy_s[i]);
  return sum;
}

static inline struct igpu_work_sum
igpu_slice_clients_work(const struct igpu_slice *slice, unsigned classes) {
  struct igpu_work_sum sum = {0};
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    if (classes & 1U << c)
      igpu_work_sum_add(&sum, slice->clients->work.work_s[c]);
  return sum;
}

/* Time awake for which a counter has not shown the work yet. */
struct igpu_pending {
  double all_s;
  double past_s; /* the part in earlier intervals */
};

static inline void igpu_pending_add(struct igpu_pending *pending,
                                    double awake_s, double past_share) {
  pending->all_s += awake_s;
  pending->past_s += awake_s * past_share;
}

static inline double igpu_pending_new_s(const struct igpu_pending *pending) {
  return pending->all_s - pending->past_s;
}

/* The part of some work that is of this interval. It ran until now, on as few
 * engines as it could. */
static inline double igpu_pending_recent_s(const struct igpu_pending *pending,
                                           double work_s) {
  if (pending->past_s == 0)
    return work_s;
  const double engines = IGPU_MAX(work_s / pending->all_s, 1);
  return IGPU_MIN(work_s, igpu_pending_new_s(pending) * engines);
}

#endif
