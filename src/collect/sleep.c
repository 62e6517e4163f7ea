#include "collect/sleep.h"

/* The kernel lets an autosuspend timer fire up to a quarter late, from a queue
 * of work that takes a moment more. */
#define TIMER_SLACK 0.25
#define QUEUE_S 0.05

/* No more work than this can hide in a wake that is taken for idle. */
#define MOST_HIDDEN_S 0.3

/* Without a lit display, the kernel resumes a GPU that has outputs to probe
 * them. It does so 10 s after the suspend, by a coarse timer. */
#define SOONEST_POLL_S 9.8
#define LATEST_POLL_S 10.8
#define LONGEST_PROBE_S 0.5

/* Intel's driver opens every GPU within this time of a sampler's start. */
#define SAMPLER_START_NS IGPU_NS_PER_S

static double probe_s(const struct igpu_sleep *self) {
  return self->is_poll ? self->poll_s : 0;
}

double igpu_sleep_due_s(const struct igpu_sleep *self) {
  return self->autosuspend_s * (1 + TIMER_SLACK) + QUEUE_S + probe_s(self) -
         self->unused_s;
}

static void stay_awake(struct igpu_sleep *self, double seconds) {
  self->awake_s += seconds;
  self->unread_s += seconds;
  self->unused_s += seconds;
  self->after_touch_s += IGPU_MIN(seconds, self->ours_s);
  self->ours_s = IGPU_MAX(self->ours_s - seconds, 0);
  if (igpu_sleep_due_s(self) >= 0)
    return;
  if (self->is_poll)
    self->poll_s = LONGEST_PROBE_S;
  self->is_poll = false;
}

/* The look that finds a GPU still suspending comes through a queue too. */
static void end_wake(struct igpu_sleep *self) {
  const double excess_s = self->unused_s - self->autosuspend_s;
  if (excess_s <= MOST_HIDDEN_S + QUEUE_S + probe_s(self))
    self->unread_s -= IGPU_MIN(self->unread_s, IGPU_MAX(self->unused_s, 0));
  if (self->is_poll)
    self->poll_s = IGPU_MIN(IGPU_MAX(excess_s, 0), LONGEST_PROBE_S);
  self->unused_s = self->ours_s = self->slept_s = 0;
  self->is_poll = self->is_new = false;
}

/* Work can come in a poll's rhythm too, so the first such wake is read. */
static void begin_wake(struct igpu_sleep *self, uint64_t woke_all_ns) {
  if (woke_all_ns && woke_all_ns + SAMPLER_START_NS >= self->until_ns) {
    self->is_poll = true;
    self->poll_s = igpu_seconds(SAMPLER_START_NS);
    self->ours_s = self->autosuspend_s + self->poll_s;
    return;
  }

  const bool is_in_rhythm =
      self->slept_s >= SOONEST_POLL_S && self->slept_s <= LATEST_POLL_S;
  self->is_poll = is_in_rhythm && self->was_like_poll;
  self->is_new = !self->is_poll;
  self->was_like_poll = is_in_rhythm;
}

void igpu_sleep_follow(struct igpu_sleep *self,
                       const struct igpu_power_report *report, uint64_t now_ns,
                       uint64_t woke_all_ns) {
  if (report->sleeps_on)
    return;
  const bool was_awake = self->power != IGPU_POWER_SUSPENDED;
  const bool is_awake = report->power != IGPU_POWER_SUSPENDED;
  const double span_s =
      self->until_ns ? igpu_seconds(now_ns - self->until_ns) : 0;
  double awake_s = IGPU_MAX(span_s - report->asleep_s, 0);
  if (report->power != IGPU_POWER_UNKNOWN)
    self->autosuspend_s = report->autosuspend_s;
  self->asleep_s += span_s - awake_s;
  self->is_new |= !self->until_ns;
  if (!was_awake || !is_awake || report->asleep_s > 0) {
    self->has_slept = true;
    const double rest_s = IGPU_MAX(self->autosuspend_s - self->unused_s, 0);
    const double tail_s = is_awake ? IGPU_MIN(awake_s, rest_s) : awake_s;
    if (was_awake) {
      stay_awake(self, tail_s);
      end_wake(self);
      awake_s -= tail_s;
    }
    self->slept_s += report->asleep_s;
    /* Less than the delay is no wake, but the end of suspending. */
    if (is_awake || awake_s >= self->autosuspend_s)
      begin_wake(self, woke_all_ns);
    else
      awake_s = 0;
  }
  stay_awake(self, awake_s);
  if (!is_awake && awake_s > 0)
    end_wake(self);
  /* Only work holds the GPU for longer than the probe takes. */
  if (report->is_held && self->unused_s > self->poll_s + QUEUE_S)
    self->is_poll = false;
  self->power = report->power;
  self->until_ns = now_ns;
}

void igpu_sleep_note_touch(struct igpu_sleep *self) {
  self->unused_s = 0;
  self->ours_s = self->autosuspend_s;
  self->is_poll = self->is_new = false;
}

void igpu_sleep_note_work(struct igpu_sleep *self) {
  self->unused_s = 0;
  self->was_like_poll = false;
  self->was_used = true;
  self->is_poll = false;
}

bool igpu_sleep_may_touch(const struct igpu_sleep *self) {
  return self->power == IGPU_POWER_AWAKE &&
         (self->is_new || igpu_sleep_due_s(self) < 0);
}

double igpu_sleep_active_s(const struct igpu_sleep *self) {
  const bool is_idle =
      self->is_poll && self->autosuspend_s * TIMER_SLACK <= MOST_HIDDEN_S;
  return IGPU_MAX(self->unread_s - (is_idle ? self->unused_s : 0), 0);
}
