#include "sources/counters/summer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A counter that went backwards gives an increase near 2^64. */
#define ABSURD (UINT64_C(1) << 60)

/* Drivers up to 24.39 do not report an overflow, which then shows only as a row
 * of many periods. A few are harmless: no counter wraps in four. */
enum { MOST_PERIODS = 4 };

int igpu_summer_init(struct igpu_summer *summer,
                     const struct igpu_metric *metrics, size_t count) {
  *summer = (struct igpu_summer){
      .metrics = metrics,
      .count = count,
      .time_at = igpu_metric_find(metrics, count, "GpuTime"),
      .active_at = igpu_metric_find(metrics, count, IGPU_NAMES_ACTIVE),
      .cycles_at = igpu_metric_find(metrics, count, IGPU_NAMES_ENGINE_CYCLES),
  };
  if (summer->time_at < 0 || metrics[summer->time_at].format != IGPU_WHOLE)
    return -EINVAL;
  summer->sums = calloc(count, sizeof *summer->sums);
  summer->span = calloc(count, sizeof *summer->span);
  if (!summer->sums || !summer->span) {
    igpu_summer_release(summer);
    return -ENOMEM;
  }
  igpu_summer_clear(summer);
  return 0;
}

void igpu_summer_release(struct igpu_summer *summer) {
  free(summer->sums);
  free(summer->span);
  *summer = (struct igpu_summer){0};
}

static void start_span(struct igpu_summer *summer) {
  memset(summer->span, 0, summer->count * sizeof *summer->span);
  summer->span_ns = 0;
}

static void end_span(struct igpu_summer *summer) {
  const double per_ns = 1 / (double)summer->span_ns;
  for (size_t i = 0; i < summer->count; i++) {
    const double value = summer->span[i] * per_ns;
    summer->sums[i].peak = IGPU_MAX(value, summer->sums[i].peak);
  }
  start_span(summer);
}

void igpu_summer_open(struct igpu_summer *summer, uint64_t period_ns) {
  summer->period_ns = period_ns;
  summer->gap_follows = false;
  start_span(summer);
}

void igpu_summer_lose(struct igpu_summer *summer, bool overflowed) {
  summer->gap_follows = true;
  summer->tally.overflows += overflowed;
}

static bool is_absurd(const struct igpu_summer *summer,
                      const union igpu_cell *cells) {
  for (size_t i = 0; i < summer->count; i++) {
    const struct igpu_metric *metric = &summer->metrics[i];
    if (cells[i].whole >= ABSURD && metric->format == IGPU_WHOLE &&
        igpu_kind_rules[metric->kind].has_series)
      return true;
  }
  return false;
}

static bool is_trusted(struct igpu_summer *summer,
                       const union igpu_cell *cells) {
  const bool spans_gap = summer->gap_follows;
  summer->gap_follows = false;
  if (spans_gap || is_absurd(summer, cells))
    return false;
  if (cells[summer->time_at].whole <= MOST_PERIODS * summer->period_ns)
    return true;
  summer->tally.overflows++;
  return false;
}

static double number(const struct igpu_summer *summer,
                     const union igpu_cell *cells, size_t index) {
  return summer->metrics[index].format == IGPU_WHOLE
             ? (double)(int64_t)cells[index].whole
             : cells[index].real;
}

bool igpu_summer_add(struct igpu_summer *summer, const union igpu_cell *cells) {
  if (!is_trusted(summer, cells)) {
    start_span(summer);
    return false;
  }
  const uint64_t time_ns = cells[summer->time_at].whole;
  const double weights[] = {(double)time_ns, 1};
  for (size_t i = 0; i < summer->count; i++) {
    const bool is_count = igpu_kind_rules[summer->metrics[i].kind].is_count;
    const double amount = number(summer, cells, i) * weights[is_count];
    summer->sums[i].sum += amount;
    summer->span[i] += amount;
  }
  if (summer->active_at >= 0 && summer->cycles_at >= 0)
    summer->tally.active_cycles +=
        IGPU_MIN(100, number(summer, cells, (size_t)summer->active_at)) *
        number(summer, cells, (size_t)summer->cycles_at) / 100;
  summer->tally.time_ns += time_ns;
  summer->tally.reports++;
  summer->span_ns += time_ns;
  if (summer->span_ns >= summer->period_ns)
    end_span(summer);
  return true;
}

void igpu_summer_clear(struct igpu_summer *summer) {
  summer->tally = (struct igpu_tally){0};
  for (size_t i = 0; i < summer->count; i++)
    summer->sums[i] = (struct igpu_sum){.peak = -1};
}
