/* Follows a GPU in and out of runtime suspend. It decides when we may touch the
 * GPU, which is to do what resumes it or restarts its autosuspend timer, as
 * most reads do. No clock and no I/O.
 *
 * Each use restarts that timer. So a GPU that suspends as soon as the timer
 * allows has done no work, and one that stays up for longer has been used. */
#ifndef IGPU_COLLECT_SLEEP_H
#define IGPU_COLLECT_SLEEP_H

#include "sources/reports.h"

/* Zeroed at the start, but for `autosuspend_s`. A wake is a time out of
 * suspend.
 */
struct igpu_sleep {
  enum igpu_power power;
  double autosuspend_s; /* 0 if the GPU never suspends */
  uint64_t until_ns;    /* the time that has been followed */

  double slept_s;  /* before this wake, or so far */
  double unused_s; /* in this wake, since the last use that we know of */
  double ours_s;   /* what is left of the delay that our last touch began */
  double poll_s;   /* by which the kernel's last poll outlasted the delay */
  bool is_poll;    /* this wake is taken for the kernel's probe of connectors */
  bool is_new;     /* others began this wake, and it has not been touched */
  bool
      was_like_poll; /* the last wake came in that rhythm, and showed no work */

  double unread_s; /* out of suspend, and in no slice yet */

  /* For its user to take and to clear. */
  bool has_slept, was_used;
  double asleep_s, awake_s, after_touch_s;
};

/* `woke_all_ns` is when the last sampler of any GPU was started, or 0. */
void igpu_sleep_follow(struct igpu_sleep *sleep,
                       const struct igpu_power_report *report, uint64_t now_ns,
                       uint64_t woke_all_ns);

void igpu_sleep_note_touch(struct igpu_sleep *sleep);
void igpu_sleep_note_work(struct igpu_sleep *sleep);

/* Whether others keep an awake GPU up or have woken it, for all we know. */
bool igpu_sleep_may_touch(const struct igpu_sleep *sleep);

/* How long until an awake GPU that nothing uses is sure to have suspended. */
double igpu_sleep_due_s(const struct igpu_sleep *sleep);

/* The part of `unread_s` in which the GPU may have worked. */
double igpu_sleep_active_s(const struct igpu_sleep *sleep);

#endif
