#include "sources/counters/summer.h"

#include <errno.h>
#include <stdlib.h>

/* A counter that went backwards gives an increase near 2^64. */
#define ABSURD_BITS (UINT64_MAX << 60)

/* Drivers up to 24.39 do not report an overflow, which then shows only as a row
 * of many periods. A few are harmless: no counter wraps in four. */
enum { MOST_PERIODS = 4 };

int igpu_summer_init(struct igpu_summer *summer,
                     const struct igpu_metric *metrics, size_t count) {
  *summer = (struct igpu_summer){
      .count = count,
      .time_at = igpu_metric_find(metrics, count, "GpuTime"),
      .active_at = igpu_metric_find(metrics, count, IGPU_NAMES_ACTIVE),
      .cycles_at = igpu_metric_find(metrics, count, IGPU_NAMES_ENGINE_CYCLES),
  };
  if (summer->time_at < 0 || metrics[summer->time_at].format != IGPU_WHOLE)
    return -EINVAL;
  summer->sums = calloc(count, sizeof *summer->sums);
  summer->lanes = calloc(count, sizeof *summer->lanes);
  if (!summer->sums || !summer->lanes) {
    igpu_summer_release(summer);
    return -ENOMEM;
  }
  for (size_t i = 0; i < count; i++) {
    const struct igpu_kind_rule *rule = &igpu_kind_rules[metrics[i].kind];
    const bool is_whole = metrics[i].format == IGPU_WHOLE;
    summer->lanes[i] = (struct igpu_lane){
        .absurd_bits = is_whole && rule->has_series ? ABSURD_BITS : 0,
        .is_whole = is_whole,
        .is_count = rule->is_count};
  }
  igpu_summer_clear(summer);
  return 0;
}

void igpu_summer_release(struct igpu_summer *summer) {
  free(summer->sums);
  free(summer->lanes);
  *summer = (struct igpu_summer){0};
}

static void drop_span(struct igpu_summer *summer) {
  for (size_t i = 0; i < summer->count; i++)
    summer->lanes[i].span = 0;
  summer->span_ns = 0;
}

void igpu_summer_open(struct igpu_summer *summer, uint64_t period_ns) {
  summer->period_ns = period_ns;
  summer->gap_follows = false;
  drop_span(summer);
}

void igpu_summer_lose(struct igpu_summer *summer, bool overflowed) {
  summer->gap_follows = true;
  summer->tally.overflows += overflowed;
}

static bool is_absurd(const struct igpu_summer *summer,
                      const union igpu_cell *cells) {
  uint64_t bits = 0;
  for (size_t i = 0; i < summer->count; i++)
    bits |= cells[i].whole & summer->lanes[i].absurd_bits;
  return bits != 0;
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
  return summer->lanes[index].is_whole ? (double)(int64_t)cells[index].whole
                                       : cells[index].real;
}

/* Runs for every report, so sums and peaks are made in one pass. */
static void add_cells(struct igpu_summer *summer, const union igpu_cell *cells,
                      uint64_t time_ns) {
  const uint64_t span_ns = summer->span_ns + time_ns;
  const bool ends_span = span_ns >= summer->period_ns;
  const double per_ns = ends_span ? 1 / (double)span_ns : 0;
  const double weights[] = {(double)time_ns, 1};
  for (size_t i = 0; i < summer->count; i++) {
    struct igpu_lane *lane = &summer->lanes[i];
    struct igpu_sum *sum = &summer->sums[i];
    const double amount = number(summer, cells, i) * weights[lane->is_count];
    const double span = lane->span + amount;
    sum->sum += amount;
    lane->span = ends_span ? 0 : span;
    if (ends_span)
      sum->peak = IGPU_MAX(span * per_ns, sum->peak);
  }
  summer->span_ns = ends_span ? 0 : span_ns;
}

bool igpu_summer_add(struct igpu_summer *summer, const union igpu_cell *cells) {
  if (!is_trusted(summer, cells)) {
    drop_span(summer);
    return false;
  }
  const uint64_t time_ns = cells[summer->time_at].whole;
  add_cells(summer, cells, time_ns);
  if (summer->active_at >= 0 && summer->cycles_at >= 0)
    summer->tally.active_cycles +=
        IGPU_MIN(100, number(summer, cells, (size_t)summer->active_at)) *
        number(summer, cells, (size_t)summer->cycles_at) / 100;
  summer->tally.time_ns += time_ns;
  summer->tally.reports++;
  return true;
}

void igpu_summer_clear(struct igpu_summer *summer) {
  summer->tally = (struct igpu_tally){0};
  for (size_t i = 0; i < summer->count; i++)
    summer->sums[i] = (struct igpu_sum){.peak = -1};
}
