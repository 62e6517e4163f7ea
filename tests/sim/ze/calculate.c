/* Turns raw reports into rows. The model sends a plan: a formula for each
 * metric, and the stretches of time over which every counter grows evenly.
 * A row is the difference of the counters at two reports, cut to the counters'
 * width. tests/sim/level_zero_plan.py writes the structures below. */
#include "driver.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum formula {
  DURATION,    /* of the row, in ns */
  INCREASE,    /* of the counter */
  PER_NS,      /* increase over the duration */
  PER_CLOCK,   /* increase over the core clocks */
  ANY,         /* whether it increased */
  RATE_AT_END, /* per tick */
  UNCERTAINTY,
  TIMESTAMP,
  REASON,
  CONSTANT,
};

enum { SMALLEST_REPORT = 256 };
enum { LANE_MASK = (1 << LANE_BITS) - 1, LAST_SWITCH_LANE = 4 };

struct column {
  uint64_t formula, type, mask;
  double scale;
};

struct line {
  uint64_t base;
  double per_tick;
};

/* Replaces one value in the rows that end with a report of one lane. */
struct patch {
  uint64_t lane, column;
  zet_value_t value;
};

/* Followed by the columns, the patches, and for each stretch its first tick
 * and a line per column. Column 0 counts core clocks and is not given out. */
struct plan {
  uint64_t report_size, skipped, previous, hz, timestamp_offset, timestamp_mask;
  uint64_t column_count, patch_count, stretch_count;
  struct column columns[];
};

struct stretch {
  uint64_t tick;
  struct line lines[];
};

static const struct patch *patches(const struct plan *plan) {
  return (const struct patch *)(plan->columns + plan->column_count);
}

static const struct stretch *stretch_at(const struct plan *plan,
                                        uint64_t tick) {
  const size_t words = 1 + 2 * (size_t)plan->column_count;
  const uint64_t *word = (const uint64_t *)(patches(plan) + plan->patch_count);
  for (uint64_t i = 1; i < plan->stretch_count && word[words] <= tick; i++)
    word += words;
  return (const struct stretch *)word;
}

static uint64_t counter_at(const struct stretch *stretch, size_t column,
                           uint64_t tick) {
  const struct line *line = &stretch->lines[column];
  const double grown = line->per_tick * (double)(tick - stretch->tick);
  return line->base + (uint64_t)grown;
}

static uint64_t ticks_to_ns(uint64_t ticks, uint64_t hz) {
  return ticks / hz * 1000000000 + ticks % hz * 1000000000 / hz;
}

struct row {
  uint64_t lane, duration_ns, end_ns, clocks;
};

static uint64_t uncertainty(uint64_t clocks) {
  if (clocks <= 500)
    return 100;
  return clocks >= 5000 ? 0 : (5000 - clocks) * 100 / 4500;
}

static double quotient(double dividend, uint64_t divisor) {
  return divisor ? dividend / (double)divisor : 0;
}

static zet_typed_value_t evaluate(const struct column *column,
                                  const struct row *row, uint64_t increase,
                                  double per_tick) {
  const double scaled = column->scale * (double)increase;
  const bool is_switch = row->lane && row->lane <= LAST_SWITCH_LANE;
  uint64_t whole = 0;
  double real = 0;
  switch ((enum formula)column->formula) {
  case DURATION:
    whole = row->duration_ns;
    break;
  case INCREASE:
    if (column->type == ZET_VALUE_TYPE_FLOAT32)
      real = scaled;
    else
      whole = increase;
    break;
  case PER_NS:
    real = quotient(scaled, row->duration_ns);
    break;
  case PER_CLOCK:
    real = quotient(scaled, row->clocks);
    break;
  case ANY:
    whole = increase > 0;
    break;
  case RATE_AT_END:
    real = column->scale * per_tick;
    break;
  case UNCERTAINTY:
    whole = uncertainty(row->clocks);
    break;
  case TIMESTAMP:
    whole = row->end_ns;
    break;
  case REASON:
    whole = is_switch ? 8 : 1;
    break;
  case CONSTANT:
    real = column->scale;
    break;
  }

  /* The bytes of the union that the type does not use are not zero. */
  zet_typed_value_t out = {(zet_value_type_t)column->type, {.ui64 = ~0ULL}};
  if (out.type == ZET_VALUE_TYPE_FLOAT32)
    out.value.fp32 = (float)(real + (double)whole);
  else if (out.type == ZET_VALUE_TYPE_FLOAT64)
    out.value.fp64 = real + (double)whole;
  else if (out.type == ZET_VALUE_TYPE_UINT32)
    out.value.ui32 = (uint32_t)(whole + (uint64_t)real);
  else if (out.type == ZET_VALUE_TYPE_BOOL8)
    out.value.b8 = whole || real > 0;
  else
    out.value.ui64 = whole + (real < 0x1p64 ? (uint64_t)real : 0);
  return out;
}

/* Writes the first `count` values of the row between two stamps. */
static void write_row(const struct plan *plan, uint64_t from, uint64_t to,
                      zet_typed_value_t *values, size_t count) {
  const uint64_t first = from >> LANE_BITS, last = to >> LANE_BITS;
  const struct stretch *before = stretch_at(plan, first);
  const struct stretch *after = stretch_at(plan, last);
  struct row row = {
      .lane = to & LANE_MASK,
      .duration_ns =
          ticks_to_ns((last - first) & plan->timestamp_mask, plan->hz),
      .end_ns = ticks_to_ns(
          (last + plan->timestamp_offset) & plan->timestamp_mask, plan->hz),
  };
  for (size_t i = 0; i <= count; i++) {
    const uint64_t increase =
        (counter_at(after, i, last) - counter_at(before, i, first)) &
        plan->columns[i].mask;
    if (i == 0)
      row.clocks = increase;
    else
      values[i - 1] =
          evaluate(&plan->columns[i], &row, increase, after->lines[i].per_tick);
  }
  const struct patch *patch = patches(plan);
  for (uint64_t i = 0; i < plan->patch_count; i++)
    if (patch[i].lane == row.lane && patch[i].column < count)
      values[patch[i].column].value = patch[i].value;
}

static struct report report_at(const uint8_t *raw, size_t offset) {
  struct report report;
  memcpy(&report, raw + offset, sizeof report);
  return report;
}

static uint32_t write_rows(const struct plan *plan, const uint8_t *raw,
                           size_t size, zet_typed_value_t *values,
                           uint32_t room) {
  const uint32_t width = (uint32_t)plan->column_count - 1;
  uint64_t previous = plan->previous;
  uint32_t done = 0;
  for (size_t i = 0; i < size / plan->report_size && done < room; i++) {
    const struct report report = report_at(raw, i * (size_t)plan->report_size);
    if (i >= plan->skipped) {
      const uint32_t count = room - done < width ? room - done : width;
      write_row(plan, report.begin ? report.begin : previous, report.stamp,
                values + done, count);
      done += count;
    }
    previous = report.stamp;
  }
  return done;
}

/* What the model needs to know of a buffer. Reports are found by their magic
 * number, since only the model knows their size; all sizes divide by 16. */
struct survey {
  uint64_t reports, tile, first, last, oldest, newest;
};

static struct survey survey(const uint8_t *raw, size_t size) {
  struct survey seen = {.oldest = UINT64_MAX};
  for (size_t offset = 0; offset + sizeof(struct report) <= size;
       offset += 16) {
    const struct report report = report_at(raw, offset);
    if (report.tile >> 16 != REPORT_MAGIC >> 16)
      continue;
    if (seen.reports++ == 0)
      seen.first = report.stamp;
    const uint64_t start = report.begin ? report.begin : report.stamp;
    seen.tile = report.tile & ~REPORT_MAGIC;
    seen.last = report.stamp;
    seen.oldest = start < seen.oldest ? start : seen.oldest;
    seen.newest = report.stamp > seen.newest ? report.stamp : seen.newest;
    offset += SMALLEST_REPORT - 16;
  }
  return seen;
}

struct request {
  const char *call;
  zet_metric_group_handle_t group;
  zet_metric_group_calculation_type_t type;
};

/* One tile's reports. With *count 0 it only says how many values to expect. */
static ze_result_t calculate(const struct request *request, uint32_t set,
                             const uint8_t *raw, size_t size, uint32_t *count,
                             zet_typed_value_t *values) {
  const uint32_t room = *count;
  if (room && !values)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (request->type != ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES)
    misuse("only METRIC_VALUES is simulated");
  const struct survey seen = survey(raw, room ? size : 0);
  const struct answer answer =
      ASK_AS(request->call, WORD(request->group), set, size, room, seen.reports,
             seen.tile, seen.first, seen.last, seen.oldest, seen.newest);
  if (!room)
    *count = answer.count ? (uint32_t)answer.words[0] : 0;
  else if (answer.count)
    *count =
        write_rows((const struct plan *)answer.words, raw, size, values, room);
  else if (answer.result == ZE_RESULT_SUCCESS)
    *count = 0;
  return answer.result;
}

/* Like Intel's driver, this reads the buffer before any check. */
static uint32_t u32_at(const uint8_t *raw, size_t offset) {
  uint32_t value;
  memcpy(&value, raw + offset, sizeof value);
  return value;
}

static ze_result_t sim_zetMetricGroupCalculateMetricValues(
    zet_metric_group_handle_t group, zet_metric_group_calculation_type_t type,
    size_t size, const uint8_t *raw, uint32_t *count,
    zet_typed_value_t *values) {
  if (u32_at(raw, 0) == ROOT_MAGIC)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const struct request request = {THIS_CALL, group, type};
  return calculate(&request, 0, raw, size, count, values);
}

static ze_result_t calculate_root(const struct request *request,
                                  const uint8_t *raw, uint32_t *sets,
                                  uint32_t *total, uint32_t *counts,
                                  zet_typed_value_t *values) {
  struct root_header header;
  memcpy(&header, raw, sizeof header);
  const uint32_t room = *sets ? *total : 0;
  if (room && *sets > header.tiles)
    abort();
  if (!room)
    *sets = header.tiles;
  *total = 0;
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (uint32_t set = 0; set < *sets; set++) {
    uint32_t count = room;
    result = calculate(request, set,
                       raw + header.data_at +
                           u32_at(raw, header.offsets_at + 4 * set),
                       u32_at(raw, header.sizes_at + 4 * set), &count,
                       room ? values + *total : NULL);
    if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY) {
      *sets = *total = 0;
      return result;
    }
    count = result == ZE_RESULT_SUCCESS ? count : 0;
    if (room)
      counts[set] = count;
    *total += count;
  }
  if (result == ZE_RESULT_SUCCESS || *total)
    return ZE_RESULT_SUCCESS;
  *sets = 0;
  return ZE_RESULT_ERROR_INVALID_SIZE;
}

static ze_result_t sim_zetMetricGroupCalculateMultipleMetricValuesExp(
    zet_metric_group_handle_t group, zet_metric_group_calculation_type_t type,
    size_t size, const uint8_t *raw, uint32_t *sets, uint32_t *total,
    uint32_t *counts, zet_typed_value_t *values) {
  const struct request request = {THIS_CALL, group, type};
  if (u32_at(raw, 0) == ROOT_MAGIC)
    return calculate_root(&request, raw, sets, total, counts, values);
  const bool counting = *total == 0;
  const ze_result_t result = calculate(&request, 0, raw, size, total, values);
  if (result == ZE_RESULT_SUCCESS || counting)
    *sets = result == ZE_RESULT_SUCCESS;
  if (!counting)
    counts[0] = result == ZE_RESULT_SUCCESS ? *total : 0;
  return result;
}

void add_calculation_calls(zet_metric_group_dditable_t *table) {
  table->pfnCalculateMetricValues = sim_zetMetricGroupCalculateMetricValues;
}

TABLE(zetGetMetricGroupExp, zet_metric_group_exp) {
  table->pfnCalculateMultipleMetricValuesExp =
      sim_zetMetricGroupCalculateMultipleMetricValuesExp;
}
