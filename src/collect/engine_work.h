/* The PMU's account: each engine's work in an interval. No clock and no I/O.
 *
 * Where the firmware schedules, i915 brings an engine's busy time up to date
 * only when it is read while its GT is awake. The GT's time awake is always
 * exact. For the time awake that no counter has shown by the end of an
 * interval, each engine is taken to have worked as it did just before. That
 * goes into the load, and never into a total. */
#ifndef IGPU_COLLECT_ENGINE_WORK_H
#define IGPU_COLLECT_ENGINE_WORK_H

#include "collect/slice.h"

/* Zeroed at the start. All times are in seconds. */
struct igpu_engine_work {
  struct igpu_engine_account {
    double counted_s, load_s; /* in this interval */
    double shown_s;           /* since its GT's counters were last up to date */
    double ratio;             /* of work to time awake, before that */
    double assumed_s;         /* in earlier intervals since then */
    double ahead_s;           /* of a leap that the work has yet to catch up */
    double caught_up_s;       /* of that, in this interval */
    double doubt_s;           /* it may have stood still in this interval */
    double
        other_doubt_s; /* before the leap; NaN if that is of an earlier one */
  } engines[IGPU_MAX_ENGINES];

  struct igpu_gt_lag {
    struct igpu_pending pending;
    double moments_s; /* the part of it in wakes too short to be work */
    double owed_s;    /* pending at the start of this interval */
    double doubt_s;   /* of work that may be missing or misplaced */
    double stall_s;   /* for which all counters may yet stand still */
    bool is_parked;   /* at the end of the last slice */

    bool was_current;           /* since the events were opened */
    bool follows_clients;       /* which have counted work since it last was */
    bool has_ratios, was_awake; /* the second in this interval */
  } gts[IGPU_MAX_GTS];

  uint64_t awake_ns, parked_ns; /* the last slices with a lagging GT that was */
};

/* Takes the counts of some GTs. `past_share` of them are of earlier intervals.
 */
void igpu_engine_work_add(struct igpu_engine_work *work,
                          const struct igpu_slice *slice, unsigned gts,
                          double past_share);

/* For GTs whose events did not count the slice. */
void igpu_engine_work_pause(struct igpu_engine_work *work,
                            const struct igpu_slice *slice, unsigned gts);

/* Ends an interval of `span_s` for those GTs. Sets their engines' `load_s` and
 * `total_s`; the first is NaN for a counter that may have leapt. Returns the
 * time awake of which nothing is known. */
double igpu_engine_work_end(struct igpu_engine_work *work,
                            const struct igpu_device *device,
                            const struct igpu_engines *engines, unsigned gts,
                            double span_s, double *load_s, double *total_s);

#endif
