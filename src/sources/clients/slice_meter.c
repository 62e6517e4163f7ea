#include "sources/clients/slice_meter.h"

#include "linux/process.h"

#include <math.h>

/* Returns the part of a new client's work that is of this slice. More than its
 * age allows means that a process out of sight has handed it over. */
static double date_past(const struct igpu_slice_times *times,
                        enum igpu_class class, double work_s,
                        uint64_t absent_ns, struct igpu_client_work *sum) {
  const double age_s =
      igpu_seconds(igpu_now_ns() + IGPU_START_SLACK_NS - absent_ns);
  if (absent_ns + IGPU_START_SLACK_NS < times->first_ns ||
      work_s > age_s * sum->engines[class]) {
    sum->undated_classes |= 1U << class;
    return 0;
  }
  if (absent_ns + IGPU_START_SLACK_NS >= times->previous_ns)
    return work_s;
  sum->late_s[class] += work_s;
  if (!sum->late_since_ns || absent_ns < sum->late_since_ns)
    sum->late_since_ns = absent_ns;
  return 0;
}

/* A silent client may just be idle, so a job gets a class only on the kernel's
 * word that there is one. */
static void note_job(struct igpu_slice_meter *meter, uint64_t now_ns,
                     bool is_silent, bool is_active,
                     struct igpu_client_work *sum) {
  struct igpu_silent_job *job = &meter->job;
  if (!is_silent)
    job->since_ns = 0;
  else if (!job->since_ns)
    job->since_ns = now_ns;
  struct igpu_silent_job *oldest =
      &sum->jobs[is_active && job->last_job_s > 0 ? meter->job_class
                                                  : IGPU_CLASS_COUNT];
  if (is_silent && (!oldest->since_ns || job->since_ns < oldest->since_ns))
    *oldest = *job;
}

void igpu_slice_meter_read(struct igpu_slice_meter *meter,
                           const struct igpu_slice_times *times,
                           const struct igpu_fdinfo *info, uint64_t absent_ns,
                           struct igpu_client_work *sum) {
  double most_s = 0;
  bool has_risen = false;
  sum->has_newcomer |=
      !meter->classes && absent_ns + IGPU_START_SLACK_NS >= times->first_ns;
  const bool may_be_active = info->memory_use != IGPU_MEMORY_INACTIVE;
  sum->has_active |= may_be_active;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    const uint64_t busy = info->by_class[c].busy;
    meter->share[c] = 0;
    if (!(info->classes & 1U << c))
      continue;
    sum->engines[c] = (unsigned)IGPU_MIN(info->by_class[c].engines,
                                         (uint64_t)IGPU_MAX_ENGINES);
    if (busy <= meter->highest[c])
      continue;
    has_risen = true;
    double work_s = (double)(busy - meter->highest[c]) / times->work_per_s;
    meter->highest[c] = busy;
    if (times->work_per_s == 0) {
      sum->undated_classes |= 1U << c;
      continue;
    }
    /* One reading gives no rate, so a new client may fill an engine. */
    const bool is_new = !(meter->classes & 1U << c);
    const double span_s = igpu_seconds(times->now_ns - times->previous_ns);
    meter->share[c] = is_new ? 1 : fmin(work_s / span_s, sum->engines[c]);
    if (is_new)
      work_s = date_past(times, c, work_s, absent_ns, sum);
    sum->work_s[c] += work_s;
    if (work_s > most_s) {
      meter->job.last_job_s = most_s = work_s;
      meter->job_class = c;
    }
  }
  meter->classes |= info->classes;
  note_job(meter, times->now_ns, may_be_active && !has_risen,
           info->memory_use == IGPU_MEMORY_ACTIVE, sum);
}

void igpu_slice_meter_leave(struct igpu_slice_meter *meter,
                            struct igpu_client_work *sum) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    sum->left_share[c] += meter->share[c];
    meter->share[c] = 0;
  }
  meter->job.since_ns = 0;
}
