/* Sums up one tile's reports. Reports differ in length, since each context
 * switch adds one, so levels are weighted by time, and a peak is taken over
 * spans of at least one period. */
#ifndef IGPU_SOURCES_COUNTERS_SUMMER_H
#define IGPU_SOURCES_COUNTERS_SUMMER_H

#include "sources/counters/stream.h"

/* All that a row needs to know of one metric, kept close together. */
struct igpu_lane {
  double span;          /* like the sum, since the last span ended */
  uint64_t absurd_bits; /* that no true value has */
  bool is_whole, is_count;
};

struct igpu_summer {
  struct igpu_lane *lanes;
  size_t count;
  int time_at, active_at, cycles_at; /* indexes of metrics, or -1 */
  uint64_t period_ns;

  struct igpu_tally tally;
  struct igpu_sum *sums;

  uint64_t span_ns;
  bool gap_follows;
};

/* -EINVAL if the metrics lack a whole-number GpuTime. */
int igpu_summer_init(struct igpu_summer *summer,
                     const struct igpu_metric *metrics, size_t count);
void igpu_summer_release(struct igpu_summer *summer);

/* A stream has opened. The sums go on. */
void igpu_summer_open(struct igpu_summer *summer, uint64_t period_ns);

/* Reports were lost. The next row spans the gap and may hide wraps. */
void igpu_summer_lose(struct igpu_summer *summer, bool overflowed);

/* False if the row cannot be trusted and was left out. */
bool igpu_summer_add(struct igpu_summer *summer, const union igpu_cell *cells);

/* Starts the tally and the sums afresh. */
void igpu_summer_clear(struct igpu_summer *summer);

#endif
