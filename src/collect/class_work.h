/* The clients' account: each class's work in an interval, for one kind of GT.
 * The GT's time awake tells whether the clients can be missing any. No clock
 * and no I/O. */
#ifndef IGPU_COLLECT_CLASS_WORK_H
#define IGPU_COLLECT_CLASS_WORK_H

#include "collect/slice.h"

/* Zeroed at the start, but for the two masks. Work is in seconds, summed over a
 * class's engines. */
struct igpu_class_work {
  unsigned gts, classes;
  uint64_t start_ns; /* of the interval */
  double load_s[IGPU_CLASS_COUNT], total_s[IGPU_CLASS_COUNT];
  double assumed_s[IGPU_CLASS_COUNT]; /* of running jobs, in earlier loads */
  double unknown_s; /* time awake in it that the clients do not explain */

  struct igpu_pending pending;
  double shown_s; /* the clients' work during that time */
  double burst_s; /* the part taken for a next burst, until the next slice */
  uint64_t rested_ns; /* the last slice in which the GT was not always awake */
  struct igpu_running_job {
    struct igpu_silent_job seen;
    double lead_s, doubt_s; /* that it ran before it was seen, give or take */
  } jobs[IGPU_CLASS_COUNT + 1];
  bool has_job;
  bool had_work; /* when the pending time was last settled */
  bool has_base; /* no job can be running that began before the account did */

  /* A GT stays awake for longer than it works, by a share that is steady. */
  double excess_share, suspect_s;
};

/* Adds the clients' work, where `slice_s` includes the time asleep and
 * `awake_s` is the GT's time awake, or NaN. Work from before `since_ns` is in
 * another account. */
void igpu_class_work_add(struct igpu_class_work *work,
                         const struct igpu_slice *slice, double slice_s,
                         double awake_s, uint64_t since_ns);

/* The same for a slice in which the events stood still, whatever the GT did. */
void igpu_class_work_stand_in(struct igpu_class_work *work,
                              const struct igpu_slice *slice);

/* Counts all that is pending as unknown. */
void igpu_class_work_give_up(struct igpu_class_work *work);

/* Completes `load_s` and `unknown_s` for an interval of `span_s`. */
void igpu_class_work_end(struct igpu_class_work *work, uint64_t now_ns,
                         double span_s);

#endif
