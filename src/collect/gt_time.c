#include "collect/gt_time.h"

/* A rise this far above the time that passed is a register that was reset. */
#define MOST_RISE 1.5

/* In runtime suspend, the count of time in C6 may go on or stand still. */
static double awake_by_residency_s(const struct igpu_gt_time *self,
                                   const struct igpu_residency_report *report,
                                   unsigned gt) {
  const double span_s = report->span_s[gt], idle_s = report->idle_s[gt];
  if (!(report->read_gts & 1U << gt) ||
      !(idle_s <= MOST_RISE * span_s + IGPU_OWN_READS_S))
    return NAN;
  const bool went_on = idle_s + IGPU_OWN_READS_S >= self->asleep_s;
  return IGPU_MAX(span_s - idle_s - (went_on ? 0 : self->asleep_s), 0);
}

void igpu_gt_time_measure(const struct igpu_gt_time *self,
                          const struct igpu_residency_report *residency,
                          struct igpu_slice *slice) {
  const struct igpu_pmu_counts *counts = slice->counts;
  slice->follows_sleep = self->asleep_s > 0;
  slice->awake_gts = slice->held_gts | (counts->awake_gts & counts->timed_gts) |
                     (residency->awake_gts & ~counts->timed_gts);
  for (unsigned gt = 0; gt < slice->device->gt_count; gt++) {
    const double read_s = awake_by_residency_s(self, residency, gt);
    if (counts->timed_gts & 1U << gt)
      slice->awake_s[gt] = counts->awake_s[gt];
    else if (slice->active_s == 0)
      slice->awake_s[gt] = 0;
    else if (slice->held_gts & 1U << gt || isnan(read_s))
      slice->awake_s[gt] = NAN;
    else if (residency->idle_s[gt] == 0 && !slice->follows_sleep)
      slice->awake_s[gt] = slice->active_s;
    else
      slice->awake_s[gt] = IGPU_MIN(read_s, slice->active_s);
  }
}

static void add_time(struct igpu_gt_sums *sums, double span_s, double awake_s) {
  sums->span_s += span_s;
  sums->awake_s += awake_s;
  sums->unsampled_s += awake_s;
}

/* A sample stands for the time awake since the one before. */
static void add_sample(struct igpu_gt_sums *sums, double actual_hz,
                       double requested_hz) {
  sums->has_sample = true;
  sums->actual_hz = actual_hz;
  sums->requested_hz = requested_hz;
  sums->actual_cycles += actual_hz * sums->unsampled_s;
  sums->requested_cycles += requested_hz * sums->unsampled_s;
  sums->unsampled_s = 0;
}

void igpu_gt_time_add(struct igpu_gt_time *self, const struct igpu_slice *slice,
                      double span_s,
                      const struct igpu_residency_report *residency,
                      const struct igpu_clocks_report *clocks) {
  const struct igpu_pmu_counts *counts = slice->counts;
  for (unsigned gt = 0; gt < slice->device->gt_count; gt++) {
    struct igpu_gt_sums *sums = &self->sums[gt];
    const double read_s = awake_by_residency_s(self, residency, gt);
    sums->was_held |= slice->held_gts >> gt & 1;
    if (counts->timed_gts & 1U << gt && !isnan(counts->idle_s[gt])) {
      add_time(sums, counts->span_s, counts->span_s - counts->idle_s[gt]);
    } else if (!isnan(read_s) && !slice->follows_sleep) {
      add_time(sums, residency->span_s[gt], read_s);
    } else if (!isnan(slice->awake_s[gt])) {
      add_time(sums, span_s, slice->awake_s[gt]);
    } else {
      sums->unmeasured_s += slice->active_s;
    }
    if (clocks->gts & 1U << gt && clocks->actual_hz.of[gt] > 0) {
      add_sample(sums, clocks->actual_hz.of[gt], clocks->requested_hz.of[gt]);
      self->sampled_ns[gt] = slice->end_ns;
    }
  }
  if (residency->read_gts)
    self->asleep_s = 0;
}

unsigned igpu_gt_time_unsampled(const struct igpu_gt_time *self) {
  unsigned gts = 0;
  for (unsigned gt = 0; gt < IGPU_MAX_GTS; gt++) {
    const struct igpu_gt_sums *sums = &self->sums[gt];
    if (!sums->has_sample && sums->awake_s > IGPU_MOST_UNSEEN * sums->span_s)
      gts |= 1U << gt;
  }
  return gts;
}

static bool is_measured(const struct igpu_gt_sums *sums) {
  return sums->span_s > 0 &&
         sums->unmeasured_s <= IGPU_MOST_UNSEEN * sums->span_s;
}

double igpu_gt_idle_share(const struct igpu_gt_sums *sums) {
  return is_measured(sums) && !sums->was_held ? 1 - sums->awake_s / sums->span_s
                                              : NAN;
}

double igpu_gt_mean_hz(const struct igpu_gt_sums *sums, bool is_actual) {
  if (!is_measured(sums))
    return NAN;
  if (!sums->has_sample)
    return igpu_gt_rested(sums->awake_s, sums->span_s) ? 0 : NAN;
  const double cycles =
      is_actual
          ? sums->actual_cycles + sums->actual_hz * sums->unsampled_s
          : sums->requested_cycles + sums->requested_hz * sums->unsampled_s;
  return cycles < 0 ? 0 : cycles / sums->span_s; /* NaN after a failed sample */
}
