#include "sources/pmu/counts.h"

#include "model/load.h"

#include <math.h>

/* Two clocks that are read in turn differ by this much. */
#define HARDLY_AT_ALL 0.001
#define ALL_THE_TIME (1 - HARDLY_AT_ALL)

/* The firmware's clock follows a crystal, of 12.5 to 38.4 MHz. */
#define SLOWEST_TICKS_PER_S 12e6
#define USUAL_TICKS_PER_S 19.2e6
#define FASTEST_TICKS_PER_S 40e6

/* What one sample has found, in one read of the events or in several. */
struct sample {
  const struct igpu_pmu *pmu;
  double rises[IGPU_MAX_EVENTS];
  double span_ns;
};

/* The event of that role and GT, or -1. */
static int find(const struct igpu_pmu *pmu, enum igpu_role role, unsigned gt) {
  for (size_t i = 0; i < pmu->event_count; i++)
    if (pmu->meanings[i].role == role && pmu->meanings[i].unit == gt)
      return (int)i;
  return -1;
}

static int read_into(struct igpu_pmu *pmu, bool all, struct sample *sample) {
  struct igpu_perf_group *group = &pmu->group;
  const int code = all ? igpu_perf_read(group) : igpu_perf_read_first(group);
  if (code < 0)
    return code;
  sample->span_ns += (double)group->span_ns;
  for (size_t i = 0; i < group->count; i++)
    sample->rises[i] += (double)group->events[i].change;
  return 0;
}

/* Time out of RC6 stands in where there is no time awake, and the reverse. */
static void time_gts(const struct sample *sample,
                     struct igpu_pmu_counts *counts) {
  for (unsigned gt = 0; gt < sample->pmu->device->gt_count; gt++) {
    const int awake = find(sample->pmu, IGPU_ROLE_AWAKE, gt);
    const int idle = find(sample->pmu, IGPU_ROLE_IDLE, gt);
    if (awake < 0 && idle < 0)
      continue;
    const double awake_ns = awake < 0 ? sample->span_ns - sample->rises[idle]
                                      : sample->rises[awake];
    counts->timed_gts |= 1U << gt;
    counts->awake_s[gt] = IGPU_MAX(awake_ns, 0) / 1e9;
    counts->idle_s[gt] = idle < 0 ? NAN : sample->rises[idle] / 1e9;
  }
}

/* After two reads in a row: time awake moves only in a GT that is awake, and
 * idle time always does in one that is not. */
static bool was_just_awake(const struct igpu_pmu *pmu, unsigned gt) {
  const int awake = find(pmu, IGPU_ROLE_AWAKE, gt);
  const int idle = find(pmu, IGPU_ROLE_IDLE, gt);
  return awake >= 0 ? pmu->group.events[awake].change > 0
                    : idle < 0 || pmu->group.events[idle].change <= 0;
}

bool igpu_pmu_is_at_rest(struct igpu_pmu *pmu) {
  return igpu_perf_read_first(&pmu->group) < 0 || !was_just_awake(pmu, 0);
}

/* A GT that parked at the very end of the span has its busy times still to
 * show. */
static bool may_have_just_parked(const struct sample *sample, unsigned gt) {
  const struct igpu_pmu *pmu = sample->pmu;
  for (size_t i = 0; i < pmu->event_count; i++)
    if (pmu->meanings[i].role == IGPU_ROLE_BUSY && sample->rises[i] > 0 &&
        igpu_engine_is_on(pmu->device,
                          &pmu->engines.items[pmu->meanings[i].unit], 1U << gt))
      return false;
  return pmu->busy_lags;
}

/* Where the group is split, engines are read only while a GT is awake. */
static int read_events(struct igpu_pmu *pmu, struct sample *sample,
                       struct igpu_pmu_counts *counts) {
  const unsigned gt_count = pmu->device->gt_count;
  int code = read_into(pmu, false, sample);
  time_gts(sample, counts);
  bool is_uneven = false;
  for (unsigned gt = 0; gt < gt_count; gt++) {
    const double share = counts->awake_s[gt] * 1e9 / sample->span_ns;
    const bool is_timed = counts->timed_gts & 1U << gt;
    counts->awake_gts |= (unsigned)(!is_timed || share >= ALL_THE_TIME) << gt;
    is_uneven |=
        is_timed &&
        !(share <= HARDLY_AT_ALL ||
          (share >= ALL_THE_TIME && !may_have_just_parked(sample, gt)));
  }
  if (code == 0 && is_uneven) {
    code = read_into(pmu, false, sample);
    counts->awake_gts = 0;
    for (unsigned gt = 0; gt < gt_count; gt++)
      counts->awake_gts |= (unsigned)was_just_awake(pmu, gt) << gt;
  }
  if (code == 0 && counts->awake_gts && pmu->group.split)
    code = read_into(pmu, true, sample);
  time_gts(sample, counts);
  return code;
}

/* The clock follows one of a few crystals. Any other rate is a clock that has
 * stood still or caught up. That can give a crystal's rate by chance, so two
 * spans in a row must agree. */
static void learn_tick(const struct sample *sample, bool is_awake,
                       struct igpu_pmu_sums *sums) {
  static const double crystals_hz[] = {12.5e6, 19.2e6, 24e6, 25e6};
  sums->clock_ticks += sample->rises[find(sample->pmu, IGPU_ROLE_CLOCK, 0)];
  sums->clock_ns += sample->span_ns;
  const double rate_hz = sums->clock_ticks / sums->clock_ns * 1e9;
  double crystal_hz = 0;
  for (size_t i = 0; i < IGPU_COUNT(crystals_hz); i++)
    if (fabs(rate_hz / crystals_hz[i] - 1) < 0.01)
      crystal_hz = crystals_hz[i];
  if (crystal_hz == 0 && !is_awake)
    return;
  if (crystal_hz > 0 && crystal_hz == sums->crystal_hz)
    sums->ns_per_tick = 1e9 / crystal_hz;
  sums->crystal_hz = crystal_hz;
  sums->clock_ticks = sums->clock_ns = 0;
}

/* Work that cannot be converted yet is held back, as that of a GT that rests
 * is. */
static void hold_back(struct sample *sample, struct igpu_pmu_counts *counts,
                      struct igpu_pmu_sums *sums) {
  const bool holds = sums->ns_per_tick == 0;
  for (size_t i = 0; i < sample->pmu->event_count; i++) {
    const struct igpu_meaning *meaning = &sample->pmu->meanings[i];
    if (meaning->role != IGPU_ROLE_BUSY ||
        meaning->function != IGPU_ALL_FUNCTIONS ||
        sample->pmu->clocks[meaning->unit] == IGPU_WALL_CLOCK)
      continue;
    double *held = &sums->busy_ticks[meaning->unit];
    *held += sample->rises[i];
    sample->rises[i] = holds ? 0 : *held;
    if (holds && *held > 0)
      counts->awake_gts = 0;
  }
}

/* The ticks that passed, from the functions' allotments. Those divide the time
 * if the functions have time slices. If not, the firmware's answer is not
 * documented: each may have all of it, and anything else is of no use. */
static double allotted_ticks(const struct sample *sample) {
  double sum = 0, most = 0;
  for (size_t i = 0; i < sample->pmu->event_count; i++)
    if (sample->pmu->meanings[i].role == IGPU_ROLE_ALLOTMENT) {
      sum += sample->rises[i];
      most = IGPU_MAX(most, sample->rises[i]);
    }
  const double seconds = sample->span_ns / 1e9;
  const double usual = USUAL_TICKS_PER_S * seconds;
  const double ticks = sum * most < usual * usual ? sum : most;
  const double rate = ticks / seconds;
  return rate > SLOWEST_TICKS_PER_S && rate < FASTEST_TICKS_PER_S ? ticks : NAN;
}

/* Of an event of busy time. */
static double to_seconds(const struct sample *sample, size_t event,
                         double ns_per_tick) {
  const struct igpu_pmu *pmu = sample->pmu;
  const double rise = sample->rises[event];
  const int clock = pmu->clocks[pmu->meanings[event].unit];
  if (rise == 0 || (pmu->clock_lags && clock == IGPU_WALL_CLOCK))
    return rise / 1e9;
  if (pmu->clock_lags)
    return ns_per_tick > 0 ? rise * ns_per_tick / 1e9 : NAN;
  const double ticks =
      clock == IGPU_WALL_CLOCK ? allotted_ticks(sample) : sample->rises[clock];
  return ticks > 0 ? rise / ticks * sample->span_ns / 1e9 : NAN;
}

static void add_event(const struct sample *sample, size_t event,
                      struct igpu_pmu_counts *counts,
                      struct igpu_pmu_sums *sums) {
  const struct igpu_meaning *meaning = &sample->pmu->meanings[event];
  const double rise = sample->rises[event];
  /* Old firmware answers 0 for all of a guest, and gives the host the whole. */
  sums->counts_guests |= meaning->role == IGPU_ROLE_ALLOTMENT ||
                         (meaning->function > 0 && rise > 0);
  if (meaning->role == IGPU_ROLE_INTERRUPTS)
    sums->interrupts += rise;
  if (meaning->role != IGPU_ROLE_BUSY)
    return;
  const double busy_s = to_seconds(sample, event, sums->ns_per_tick);
  if (meaning->function != IGPU_ALL_FUNCTIONS)
    sums->function_s[meaning->function][meaning->unit] += busy_s;
  /* xe has no event for all functions together. */
  if (meaning->function == IGPU_ALL_FUNCTIONS || !sample->pmu->clock_lags)
    counts->busy_s[meaning->unit] += busy_s;
}

int igpu_pmu_sample(struct igpu_pmu *pmu, struct igpu_pmu_counts *counts,
                    struct igpu_pmu_sums *sums) {
  struct sample sample = {.pmu = pmu};
  const int code = read_events(pmu, &sample, counts);
  if (code < 0)
    return code;
  if (pmu->clock_lags && sums->ns_per_tick == 0 &&
      find(pmu, IGPU_ROLE_CLOCK, 0) >= 0) {
    learn_tick(&sample, counts->awake_gts, sums);
    hold_back(&sample, counts, sums);
  }
  if (find(pmu, IGPU_ROLE_INTERRUPTS, 0) < 0)
    sums->interrupts = NAN;
  for (size_t i = 0; i < pmu->event_count; i++)
    add_event(&sample, i, counts, sums);
  counts->span_s = sample.span_ns / 1e9;
  sums->open_s += counts->span_s;
  return 0;
}
