#include "ledger/batch.h"

#include <math.h>
#include <stdio.h>

#define HOUR_S INT64_C(3600)
#define HOUR_NS (HOUR_S * (int64_t)IGPU_NS_PER_S)

/* By hour first, so that a new row goes in near the end of a long backlog. */
static int compare_rows(const void *left, const void *right) {
  const struct igpu_ledger_row *a = left, *b = right;
  if (a->hour != b->hour)
    return a->hour < b->hour ? -1 : 1;
  return a->kind != b->kind ? igpu_order(a->kind, b->kind)
                            : strcmp(a->name, b->name);
}

/* Finds the row with that key, or adds an empty one. */
static struct igpu_ledger_row *get_row(struct igpu_ledger_rows *rows,
                                       const struct igpu_ledger_row *key) {
  const size_t at = IGPU_ARRAY_PLACE(rows, key, compare_rows);
  if (at < rows->count && compare_rows(key, &rows->items[at]) == 0)
    return &rows->items[at];
  if (!IGPU_ARRAY_RESERVE(rows, rows->count + 1))
    return NULL;
  const struct igpu_ledger_row row = {
      key->hour, key->kind, strdup(key->name), NAN, NAN, NAN, NAN};
  if (!row.name)
    return NULL;
  IGPU_ARRAY_INSERT(rows, at, row);
  return &rows->items[at];
}

static void add_to(double *sum, double more) {
  if (isfinite(more))
    *sum = isnan(*sum) ? more : *sum + more;
}

/* A trial makes the row but adds nothing, so that the real call cannot fail. */
static bool merge(struct igpu_ledger_rows *rows,
                  const struct igpu_ledger_row *more, bool is_trial) {
  struct igpu_ledger_row *row = get_row(rows, more);
  if (!row || is_trial)
    return row != NULL;
  add_to(&row->held_s, more->held_s);
  add_to(&row->used_s, more->used_s);
  add_to(&row->joules, more->joules);
  if (isnan(row->peak_memory_bytes) ||
      more->peak_memory_bytes > row->peak_memory_bytes)
    row->peak_memory_bytes = more->peak_memory_bytes;
  return true;
}

/* The times are since 1970. */
static bool spread(struct igpu_ledger_rows *rows,
                   const struct igpu_ledger_use *use, int64_t since_ns,
                   int64_t until_ns, bool is_trial) {
  const bool is_owner = use->kind != IGPU_SCOPE_DEVICE;
  until_ns = IGPU_MAX(until_ns, 1);
  since_ns = IGPU_MAX(IGPU_MIN(since_ns, until_ns - 1), 0);
  for (int64_t from_ns = since_ns; from_ns < until_ns;) {
    const int64_t span_ns =
        IGPU_MIN(HOUR_NS - from_ns % HOUR_NS, until_ns - from_ns);
    const double share = (double)span_ns / (double)(until_ns - since_ns);
    const struct igpu_ledger_row part = {
        .hour = from_ns / HOUR_NS * HOUR_S,
        .kind = use->kind,
        .name = is_owner ? (char *)use->name : "",
        .held_s = use->held_s * share,
        .used_s = use->used_s * share,
        .joules = use->joules * share,
        .peak_memory_bytes = use->peak_memory_bytes};
    if (!merge(rows, &part, is_trial))
      return false;
    from_ns += span_ns;
  }
  return true;
}

static bool add_uses(struct igpu_ledger_rows *rows,
                     const struct igpu_ledger_post *post, int64_t offset_ns,
                     bool is_trial) {
  for (size_t i = 0; i < post->uses->count; i++) {
    const struct igpu_ledger_use *use = &post->uses->items[i];
    if (!spread(rows, use, (int64_t)use->since_ns + offset_ns,
                (int64_t)post->until_ns + offset_ns, is_trial))
      return false;
  }
  return true;
}

static bool add_rows(struct igpu_ledger_rows *rows,
                     const struct igpu_ledger_rows *more, bool is_trial) {
  for (size_t i = 0; i < more->count; i++)
    if (!merge(rows, &more->items[i], is_trial))
      return false;
  return true;
}

struct igpu_ledger_gpu *
igpu_ledger_batch_find(const struct igpu_ledger_batch *batch,
                       const char *address) {
  for (size_t i = 0; i < batch->count; i++)
    if (strcmp(batch->items[i].address, address) == 0)
      return &batch->items[i];
  return NULL;
}

struct igpu_ledger_gpu *igpu_ledger_batch_get(struct igpu_ledger_batch *batch,
                                              const char *address) {
  struct igpu_ledger_gpu *gpu = igpu_ledger_batch_find(batch, address);
  if (gpu || !IGPU_ARRAY_RESERVE(batch, batch->count + 1))
    return gpu;
  gpu = &batch->items[batch->count++];
  *gpu = (struct igpu_ledger_gpu){0};
  snprintf(gpu->address, sizeof gpu->address, "%s", address);
  return gpu;
}

/* A GPU that stayed without its marks would erase those in the file. */
static bool drop_new_gpu(struct igpu_ledger_batch *batch, size_t old_count) {
  if (batch->count > old_count)
    igpu_ledger_rows_clear(&batch->items[--batch->count].rows);
  return false;
}

bool igpu_ledger_batch_add(struct igpu_ledger_batch *batch,
                           const struct igpu_ledger_post *post,
                           int64_t wall_offset_ns) {
  const size_t count = batch->count;
  struct igpu_ledger_gpu *gpu =
      igpu_ledger_batch_get(batch, post->device->address);
  if (!gpu || !add_uses(&gpu->rows, post, wall_offset_ns, true) ||
      !igpu_ledger_marks_copy(&gpu->marks, post->marks))
    return drop_new_gpu(batch, count);
  gpu->binding = post->device->binding;
  gpu->until_ns = post->until_ns;
  gpu->has_resumed = post->has_resumed;
  gpu->is_at_rest = post->is_at_rest;
  return add_uses(&gpu->rows, post, wall_offset_ns, false);
}

bool igpu_ledger_batch_take(struct igpu_ledger_batch *batch,
                            struct igpu_ledger_gpu *gpu) {
  const size_t count = batch->count;
  struct igpu_ledger_gpu *to = igpu_ledger_batch_get(batch, gpu->address);
  if (!to || !add_rows(&to->rows, &gpu->rows, true) ||
      !igpu_ledger_marks_copy(&to->marks, &gpu->marks))
    return drop_new_gpu(batch, count);
  to->binding = gpu->binding;
  to->until_ns = gpu->until_ns;
  add_rows(&to->rows, &gpu->rows, false);
  igpu_ledger_rows_clear(&gpu->rows);
  return true;
}

bool igpu_ledger_marks_copy(struct igpu_ledger_marks *to,
                            const struct igpu_ledger_marks *from) {
  if (!IGPU_ARRAY_RESERVE(to, from->count))
    return false;
  for (to->count = 0; to->count < from->count; to->count++)
    to->items[to->count] = from->items[to->count];
  return true;
}

void igpu_ledger_rows_clear(struct igpu_ledger_rows *rows) {
  for (size_t i = 0; i < rows->count; i++)
    free(rows->items[i].name);
  free(rows->items);
  *rows = (struct igpu_ledger_rows){0};
}

void igpu_ledger_batch_clear(struct igpu_ledger_batch *batch) {
  for (size_t i = 0; i < batch->count; i++) {
    igpu_ledger_rows_clear(&batch->items[i].rows);
    free(batch->items[i].marks.items);
  }
  free(batch->items);
  *batch = (struct igpu_ledger_batch){0};
}

bool igpu_ledger_row_is_empty(const struct igpu_ledger_row *row) {
  return isnan(row->held_s) && isnan(row->used_s) && isnan(row->joules) &&
         isnan(row->peak_memory_bytes);
}
