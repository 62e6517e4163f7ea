#include "collect/class_work.h"

#include <string.h>

/* A GT that is awake for this share of a slice has not rested. */
#define ALL_THE_TIME 0.95

/* A resume keeps a GT awake too, so after one, about a look's time is no sign
 * of work. */
#define ONE_LOOK_S 1.4

/* A client of i915 does not always show that it has a job. So right after work,
 * one quick look may find the GT awake for the next burst, which shows at its
 * end. */
#define SHORT_BURST_S 0.25

/* A job that was running when this account began brings its earlier time too.
 * It has had one engine, for `watched_s` at most. */
static void take_work(struct igpu_class_work *self,
                      const struct igpu_slice *slice, double watched_s) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    double work_s =
        self->classes & 1U << c ? slice->clients->work.work_s[c] : 0;
    if (!self->has_base && work_s > watched_s + IGPU_OWN_READS_S) {
      self->unknown_s += work_s - watched_s;
      work_s = watched_s;
    }
    self->total_s[c] += work_s;
    const double assumed_s = IGPU_MIN(work_s, self->assumed_s[c]);
    self->load_s[c] += IGPU_MIN(igpu_pending_recent_s(&self->pending, work_s),
                                work_s - assumed_s);
    self->assumed_s[c] = work_s > 0 || !self->has_job ? 0 : self->assumed_s[c];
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
    } else {
      self->unknown_s += IGPU_MIN(late_s, work->span_s);
    }
  }
}

/* A job began at some time awake since the clients were last read. It had at
 * least the part of that which `others_s` of work does not explain. Where the
 * time awake tells nothing, it is taken to be no longer than its client's last
 * job. */
static void date_jobs(struct igpu_class_work *self, unsigned newcomers,
                      double others_s, bool is_measured) {
  const double most_s = self->pending.all_s - self->read_s;
  const double least_s = IGPU_MAX(most_s - others_s, 0);
  double longest_s = 0;
  for (unsigned c = 0; c <= IGPU_CLASS_COUNT; c++) {
    struct igpu_running_job *job = &self->jobs[c];
    if (!(newcomers & 1U << c))
      continue;
    job->lead_s = is_measured ? (most_s + least_s) / 2
                              : IGPU_MIN(most_s, job->seen.last_job_s) / 2;
    job->doubt_s = most_s - job->lead_s;
    longest_s = IGPU_MAX(longest_s, job->lead_s);
  }
  if (newcomers && !is_measured) {
    self->pending.all_s = self->read_s + longest_s;
    self->pending.past_s = IGPU_MIN(self->pending.past_s, self->pending.all_s);
  }
}

/* A job keeps its GT awake. So a silent client has one if the GT has not rested
 * since it fell silent, and may have one if the others explain little of a
 * slice without rest. */
static bool find_jobs(struct igpu_class_work *self,
                      const struct igpu_slice *slice, double awake_s) {
  const struct igpu_client_work *work = &slice->clients->work;
  const bool is_awake = slice->awake_gts & self->gts;
  const bool has_rested = !is_awake || awake_s < ALL_THE_TIME * slice->active_s;
  if (has_rested)
    self->rested_ns = work->began_ns;
  const double work_s = igpu_slice_clients_work(slice, self->classes).all_s;
  bool has_job = false;
  unsigned newcomers = 0, count = 0;
  for (unsigned c = 0; c <= IGPU_CLASS_COUNT; c++) {
    const struct igpu_silent_job *job = &work->jobs[c];
    const bool is_silent = is_awake && job->since_ns;
    const bool runs = is_silent && job->since_ns >= self->rested_ns &&
                      (c == IGPU_CLASS_COUNT || self->classes & 1U << c);
    if (runs && job->since_ns != self->jobs[c].seen.since_ns)
      newcomers |= 1U << c;
    self->jobs[c].seen = runs ? *job : (struct igpu_silent_job){0};
    count += runs;
    has_job |= runs || (is_silent && ((work_s == 0 && !isnan(awake_s)) ||
                                      (!has_rested && work_s < awake_s / 2)));
  }
  date_jobs(self, newcomers, count == 1 ? work_s : INFINITY, !isnan(awake_s));
  return has_job;
}

/* What a client did after the last look goes with it. At most it went on as
 * before, and at least it explains the time awake that the others do not. The
 * middle of those goes into the load. Returns the most. */
static double assume_leavers(struct igpu_class_work *self,
                             const struct igpu_slice *slice, double awake_s) {
  const double *shares = slice->clients->work.left_share;
  double share = 0;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    share += self->classes & 1U << c ? shares[c] : 0;
  if (share == 0)
    return 0;
  const double engines = IGPU_MAX(share, 1);
  const double others_s = igpu_slice_clients_work(slice, self->classes).all_s;
  const double most_s = fmin(share * slice->active_s, awake_s * engines);
  const double least_s =
      IGPU_MIN(most_s, fmax((awake_s - others_s) * engines, 0));
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    if (self->classes & 1U << c)
      self->load_s[c] += (most_s + least_s) / 2 * shares[c] / share;
  self->unknown_s += (most_s - least_s) / 2;
  return most_s;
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
  const bool lacks_base =
      slice->follows_sleep && isnan(igpu_slice_awake_s(slice, self->gts));
  if ((slice->follows_sleep && has_work && !isnan(awake_s)) ||
      (lacks_base && (has_work || !(slice->awake_gts & self->gts))))
    excess_s -= ONE_LOOK_S;
  else if (isnan(awake_s) && !is_behind && !lacks_base)
    excess_s = 0;
  const bool is_next_burst =
      !slice->device->driver->pmu->holds_awake && self->had_work && !has_work &&
      pending_s <= SHORT_BURST_S && slice->awake_gts & self->gts;
  self->had_work = has_work;
  if (is_next_burst || igpu_gt_rested(excess_s, pending_s))
    excess_s = 0;
  if (pending_s > 0)
    excess_s *= 1 - self->pending.past_s / pending_s;
  if (!has_work || is_behind)
    self->unknown_s += excess_s;
  else if (pending_s > 0)
    judge_excess(self, excess_s, IGPU_MOST_UNSEEN * slice->interval_s);
  self->pending = (struct igpu_pending){0};
  self->shown_s = 0;
  self->has_base = true;
}

void igpu_class_work_add(struct igpu_class_work *self,
                         const struct igpu_slice *slice, double awake_s,
                         uint64_t since_ns) {
  const double watched_s = self->pending.all_s + slice->active_s;
  igpu_pending_add(&self->pending, fmin(awake_s, slice->active_s),
                   slice->past_share);
  /* Nothing dates the work that an earlier interval has left unread. */
  const double unread_s = IGPU_MAX(self->pending.past_s - self->read_s, 0);
  self->unknown_s += IGPU_MIN(unread_s, igpu_pending_new_s(&self->pending));
  take_work(self, slice, watched_s);
  take_late_work(self, &slice->clients->work, since_ns);
  self->shown_s += assume_leavers(self, slice, awake_s);

  self->has_job = find_jobs(self, slice, awake_s);
  if (!self->has_job)
    settle(self, slice, awake_s);
  self->read_s = self->pending.all_s;
}

void igpu_class_work_stand_in(struct igpu_class_work *self,
                              const struct igpu_slice *slice) {
  take_work(self, slice, slice->clients->work.span_s);
  self->shown_s = 0;
}

void igpu_class_work_give_up(struct igpu_class_work *self) {
  self->unknown_s += igpu_pending_new_s(&self->pending);
  self->pending = (struct igpu_pending){0};
  self->shown_s = self->read_s = 0;
  self->has_job = false;
}

/* A job that is still running is taken to be of its client's last class, unless
 * it has already outlasted that client's last job. */
void igpu_class_work_end(struct igpu_class_work *self, uint64_t now_ns,
                         double span_s) {
  const double recent_s = igpu_pending_new_s(&self->pending);
  double longest_s = 0;
  for (unsigned c = 0; self->has_job && c <= IGPU_CLASS_COUNT; c++) {
    const struct igpu_running_job *job = &self->jobs[c];
    if (!job->seen.since_ns)
      continue;
    const double age_s =
        igpu_seconds(now_ns - job->seen.since_ns) + job->lead_s;
    const double job_s = IGPU_MIN(age_s, recent_s);
    const double most_s =
        IGPU_MIN(job->seen.last_job_s, span_s / 2) + IGPU_MOST_ASSUMED * span_s;
    const bool is_assumed = c < IGPU_CLASS_COUNT && age_s <= most_s;
    if (is_assumed) {
      self->load_s[c] += job_s;
      self->assumed_s[c] += job_s;
    }
    const bool is_like_last = job->seen.last_job_s <= span_s / 2 &&
                              age_s - job->lead_s <= job->seen.last_job_s;
    self->unknown_s += !is_assumed ? job_s : is_like_last ? 0 : job->doubt_s;
    longest_s = IGPU_MAX(longest_s, job_s);
  }
  self->unknown_s +=
      self->suspect_s + IGPU_MAX(recent_s - self->shown_s - longest_s, 0);
  self->suspect_s = 0;
  self->pending.past_s = self->pending.all_s;
}
