#include "collect/class_work.h"

#include <string.h>

/* A GT that is awake for this share of a slice has not rested. */
#define ALL_THE_TIME 0.95

/* Where the time awake tells nothing, the clients vouch for this much. */
#define LONGEST_UNMEASURED_S 2.0

/* A client of i915 does not always show that it has a job. So right after work,
 * one quick look may find the GT awake for the next burst, which shows at its
 * end. */
#define SHORT_BURST_S 0.25

/* A GPU that counts as idle is left to suspend, with up to this much unread. */
#define IDLE_REMAINDER_S 0.002

/* A job that was running when this account began brings its earlier time too.
 * It has had one engine for `watched_s`, less what others did after its end. No
 * load gets more than the time that the class's engines have had in this
 * interval. */
static void take_work(struct igpu_class_work *self,
                      const struct igpu_slice *slice, double watched_s) {
  const struct igpu_client_work *work = &slice->clients->work;
  const double passed_s =
      igpu_seconds(work->read_ns - IGPU_MIN(self->start_ns, work->read_ns));
  const bool began_earlier = work->span_s > passed_s + IGPU_OWN_READS_S;
  const double all_s = igpu_slice_clients_work(slice, self->classes).all_s;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    double work_s = self->classes & 1U << c ? work->work_s[c] : 0;
    if (!self->has_base && work_s > watched_s + IGPU_OWN_READS_S) {
      self->unknown_s += work_s - watched_s;
      work_s = fmax(watched_s - fmin(all_s - work_s, slice->active_s), 0);
    }
    self->total_s[c] += work_s;
    const double most_s = igpu_pending_recent_s(&self->pending, work_s);
    const double free_s = work->engines[c] * passed_s - self->load_s[c];
    if (!began_earlier || work_s > IDLE_REMAINDER_S)
      self->load_s[c] +=
          fmax(fmin(fmin(most_s, free_s), work_s - self->assumed_s[c]), 0);
    if (work_s > 0 || !self->has_job)
      self->assumed_s[c] = 0;
    self->shown_s += work_s;
  }
}

/* A client that was found late explains time that has counted as unknown. */
static void take_late_work(struct igpu_class_work *self,
                           const struct igpu_client_work *work,
                           uint64_t since_ns) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double late_s = self->classes & 1U << c ? work->late_s[c] : 0;
    if (work->late_since_ns >= since_ns)
      self->total_s[c] += late_s;
    if (work->late_since_ns >= IGPU_MAX(since_ns, self->start_ns)) {
      self->load_s[c] += late_s;
      self->unknown_s = IGPU_MAX(self->unknown_s - late_s, 0);
      self->shown_s += late_s;
    }
  }
}

/* `c` is a class, or IGPU_CLASS_COUNT for a client whose class is unknown. */
static bool is_silent(const struct igpu_class_work *self,
                      const struct igpu_client_work *work, unsigned c) {
  return work->jobs[c].since_ns > 0 &&
         (c == IGPU_CLASS_COUNT || self->classes & 1U << c);
}

static unsigned silent_count(const struct igpu_class_work *self,
                             const struct igpu_client_work *work) {
  unsigned count = 0;
  for (unsigned c = 0; c <= IGPU_CLASS_COUNT; c++)
    count += is_silent(self, work, c);
  return count;
}

/* The slice's time awake that the clients' work in it does not explain. */
static double spare_s(const struct igpu_class_work *self,
                      const struct igpu_slice *slice, double awake_s) {
  return fmax(awake_s - igpu_slice_clients_work(slice, self->classes).all_s, 0);
}

/* The clients' reading also covers time before this slice's time awake. */
static bool reaches_back(const struct igpu_slice *slice) {
  return slice->clients->work.span_s > slice->active_s + SHORT_BURST_S;
}

static bool has_rested(const struct igpu_class_work *self,
                       const struct igpu_slice *slice, double awake_s) {
  return !(slice->awake_gts & self->gts) ||
         awake_s < ALL_THE_TIME * slice->active_s;
}

/* A job began somewhere in the slice's time awake. It has had `least_s` of
 * that, and is taken to be no longer than its client's last job. */
static struct igpu_running_job date_job(const struct igpu_silent_job *seen,
                                        double awake_s, double least_s) {
  const double most_s = IGPU_MAX(IGPU_MIN(awake_s, seen->last_job_s), least_s);
  const double lead_s = (least_s + most_s) / 2;
  return (struct igpu_running_job){*seen, lead_s, awake_s - lead_s};
}

/* A job keeps its GT awake. So a silent client has one if the GT has not rested
 * since it fell silent. One that was silent through a rest gives no sign of its
 * jobs. Where their time shows late, it may have had one since then. */
static void list_jobs(struct igpu_class_work *self,
                      const struct igpu_slice *slice, double awake_s,
                      struct igpu_silent_job *jobs) {
  const struct igpu_client_work *work = &slice->clients->work;
  const bool is_awake = slice->awake_gts & self->gts;
  const bool rested = has_rested(self, slice, awake_s);
  if (rested)
    self->rested_ns = work->began_ns;
  bool may_hide = false;
  for (unsigned c = 0; is_awake && c <= IGPU_CLASS_COUNT; c++) {
    if (!is_silent(self, work, c))
      continue;
    if (work->jobs[c].since_ns < self->rested_ns)
      may_hide = true;
    else
      jobs[c] = work->jobs[c];
  }
  /* After slices without work, all the time awake may be one stretch. */
  const bool is_new = !self->had_work || reaches_back(slice);
  const double stretch_s = is_new ? awake_s : spare_s(self, slice, awake_s);
  if (may_hide && (!rested || stretch_s > SHORT_BURST_S) &&
      slice->device->has_guc)
    jobs[IGPU_CLASS_COUNT] = (struct igpu_silent_job){self->rested_ns, 0};
}

static bool find_jobs(struct igpu_class_work *self,
                      const struct igpu_slice *slice, double awake_s) {
  struct igpu_silent_job seen[IGPU_CLASS_COUNT + 1] = {0};
  list_jobs(self, slice, awake_s, seen);
  /* A sole job has had the time awake that the others do not explain. */
  const double least_s = silent_count(self, &slice->clients->work) == 1
                             ? fmax(awake_s - self->shown_s, 0)
                             : 0;
  bool has_job = false;
  for (unsigned c = 0; c <= IGPU_CLASS_COUNT; c++) {
    if (seen[c].since_ns != self->jobs[c].seen.since_ns)
      self->jobs[c] =
          date_job(&seen[c], fmin(awake_s, slice->active_s), least_s);
    has_job |= seen[c].since_ns > 0;
  }
  return has_job;
}

/* What a client did after the last look goes with it. At most it went on as
 * before. If only one class has lost clients and no job is still to show, it
 * had at least the time awake that the others do not explain. The middle of
 * those goes into the load. Returns the most. */
static double assume_leavers(struct igpu_class_work *self,
                             const struct igpu_slice *slice, double awake_s) {
  const double *shares = slice->clients->work.left_share;
  unsigned classes = 0;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    classes |= self->classes & (unsigned)(shares[c] > 0) << c;
  const double theirs_s = silent_count(self, &slice->clients->work)
                              ? 0
                              : spare_s(self, slice, awake_s);
  double all_s = 0, doubt_s = 0;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    if (!(classes & 1U << c))
      continue;
    const double most_s =
        fmin(shares[c] * slice->active_s, awake_s * IGPU_MAX(shares[c], 1));
    const double least_s = classes == 1U << c ? IGPU_MIN(most_s, theirs_s) : 0;
    self->load_s[c] += (most_s + least_s) / 2;
    doubt_s = IGPU_MAX(doubt_s, (most_s - least_s) / 2);
    all_s += most_s;
  }
  self->unknown_s += doubt_s;
  return all_s;
}

/* A client that lives between two looks shows as an excess of time awake that
 * the working slices before and after do not have. */
static void judge_excess(struct igpu_class_work *self, double excess_s,
                         double least_s) {
  const double share = excess_s / self->pending.all_s;
  if (share < self->excess_share / 2)
    self->unknown_s += self->suspect_s;
  const double rise_s = excess_s - 2 * self->excess_share * self->pending.all_s;
  self->suspect_s = rise_s > least_s ? rise_s : 0;
  self->excess_share = share;
}

static void settle(struct igpu_class_work *self, const struct igpu_slice *slice,
                   double awake_s) {
  const double pending_s = self->pending.all_s;
  const bool is_behind = slice->clients->is_behind;
  const bool has_work = self->shown_s > 0;
  double excess_s = pending_s - (is_behind ? 1 : 2) * self->shown_s;
  const bool is_next_burst =
      !slice->device->driver->pmu->holds_awake && self->had_work && !has_work &&
      pending_s <= SHORT_BURST_S && slice->awake_gts & self->gts;
  self->had_work = has_work;
  if (is_next_burst) {
    self->burst_s = pending_s;
    return;
  }
  /* Residency has nothing to compare with at the first wake. */
  const bool is_unseen = !has_work && slice->awake_gts & self->gts &&
                         isnan(igpu_slice_awake_s(slice, self->gts)) &&
                         slice->follows_sleep;
  if (isnan(awake_s) && !is_unseen)
    excess_s -= LONGEST_UNMEASURED_S;
  if (igpu_gt_rested(excess_s, pending_s))
    excess_s = 0;
  /* Without a rest, nothing would show a client that has yet to be found. */
  if (is_behind && has_work && !has_rested(self, slice, awake_s))
    excess_s = pending_s;
  if (!has_work || is_behind)
    self->unknown_s += excess_s;
  else if (pending_s > 0)
    judge_excess(self, excess_s, IGPU_MOST_UNSEEN * slice->interval_s);
  self->pending = (struct igpu_pending){0};
  self->shown_s = 0;
  self->has_base = true;
}

void igpu_class_work_add(struct igpu_class_work *self,
                         const struct igpu_slice *slice, double slice_s,
                         double awake_s, uint64_t since_ns) {
  const double before_s = self->pending.all_s;
  self->burst_s = 0;
  const double added_s = fmin(awake_s, slice->active_s);
  double watched_s = before_s + slice->active_s;
  /* A job may have been seen while the events counted it. */
  if (self->has_job)
    watched_s = fmin(watched_s, igpu_seconds(slice->end_ns - since_ns) -
                                    (slice->active_s - added_s));
  igpu_pending_add(&self->pending, added_s, slice->past_share);
  take_work(self, slice, watched_s);
  take_late_work(self, &slice->clients->work, since_ns);
  /* One that left before a rest is missed only by the reading after it. */
  if (slice->clients->work.span_s <=
      before_s + fmax(slice->active_s, slice_s) + IGPU_OWN_READS_S)
    self->shown_s += assume_leavers(self, slice, awake_s);

  self->has_job = find_jobs(self, slice, awake_s);
  /* After a long time unread, a client with work may be far into its next job.
   */
  const bool was_unread =
      slice->is_overdue || (before_s > SHORT_BURST_S && reaches_back(slice));
  if (!self->has_job &&
      !(was_unread && self->shown_s > 0 && slice->awake_gts & self->gts))
    settle(self, slice, awake_s);
}

void igpu_class_work_stand_in(struct igpu_class_work *self,
                              const struct igpu_slice *slice) {
  take_work(self, slice, slice->clients->work.span_s);
  self->shown_s = 0;
}

void igpu_class_work_give_up(struct igpu_class_work *self) {
  self->unknown_s += igpu_pending_new_s(&self->pending);
  self->pending = (struct igpu_pending){0};
  self->shown_s = self->burst_s = 0;
  self->has_job = self->has_base = false;
}

/* A job that is still running is taken to be of its client's last class, unless
 * it has already outlasted that client's last job or its start is in doubt. One
 * that is like the last burst may be off by a moment, or by that burst if it is
 * all the work. */
void igpu_class_work_end(struct igpu_class_work *self, uint64_t now_ns,
                         double span_s) {
  const double recent_s = igpu_pending_new_s(&self->pending);
  double longest_s = self->burst_s;
  for (unsigned c = 0; self->has_job && c <= IGPU_CLASS_COUNT; c++) {
    const struct igpu_running_job *job = &self->jobs[c];
    if (!job->seen.since_ns)
      continue;
    const double age_s =
        igpu_seconds(now_ns - job->seen.since_ns) + job->lead_s;
    const double job_s = IGPU_MIN(age_s, recent_s);
    const double most_s =
        IGPU_MIN(job->seen.last_job_s, span_s / 2) + IGPU_MOST_ASSUMED * span_s;
    const double burst_s = self->shown_s == 0 ? job->seen.last_job_s : 0;
    const bool is_like_last =
        job->seen.last_job_s <= span_s / 2 &&
        job->doubt_s <= IGPU_MAX(burst_s, SHORT_BURST_S) &&
        age_s - job->lead_s <= job->seen.last_job_s;
    const double doubt_s = is_like_last ? 0 : job->doubt_s;
    const bool is_assumed = c < IGPU_CLASS_COUNT && age_s <= most_s &&
                            doubt_s <= IGPU_MOST_UNSEEN * span_s;
    if (is_assumed)
      self->load_s[c] += job_s;
    if (c < IGPU_CLASS_COUNT)
      self->assumed_s[c] = is_assumed ? self->assumed_s[c] + job_s : 0;
    self->unknown_s += doubt_s + (is_assumed ? 0 : job_s);
    longest_s = IGPU_MAX(longest_s, job_s + job->doubt_s);
  }
  self->unknown_s +=
      self->suspect_s + IGPU_MAX(recent_s - self->shown_s - longest_s, 0);
  self->suspect_s = 0;
  self->pending.past_s = self->pending.all_s;
}
