/* What is on its way to or from the ledger's file, in memory: for each GPU, its
 * owners' sums by the hour and its marks. No clock, lock or I/O is used. */
#ifndef IGPU_LEDGER_BATCH_H
#define IGPU_LEDGER_BATCH_H

#include "ledger/ledger.h"

/* NaN was not measured. */
struct igpu_ledger_row {
  int64_t hour; /* its start, in seconds since 1970 */
  enum igpu_scope kind;
  char *name;
  double held_s, used_s, joules, peak_memory_bytes;
};
IGPU_ARRAY(igpu_ledger_rows, struct igpu_ledger_row);

struct igpu_ledger_gpu {
  char address[IGPU_ADDRESS_SIZE];
  uint64_t binding, until_ns;
  bool has_resumed, is_at_rest; /* as in the last post */
  bool has_ended;               /* as in the file */
  struct igpu_ledger_rows rows; /* sorted by hour, kind and name */
  struct igpu_ledger_marks marks;
};
IGPU_ARRAY(igpu_ledger_batch, struct igpu_ledger_gpu);

/* NULL if the batch has no such GPU. */
struct igpu_ledger_gpu *
igpu_ledger_batch_find(const struct igpu_ledger_batch *batch,
                       const char *address);

/* Finds the GPU or adds it. NULL if memory is short. */
struct igpu_ledger_gpu *igpu_ledger_batch_get(struct igpu_ledger_batch *batch,
                                              const char *address);

/* The next three change nothing if memory is short, and are then false. Here,
 * `wall_offset_ns` is the wall clock less igpu_now_ns. */
bool igpu_ledger_batch_add(struct igpu_ledger_batch *batch,
                           const struct igpu_ledger_post *post,
                           int64_t wall_offset_ns);

/* Moves the GPU's rows into the batch, and copies the rest of it. */
bool igpu_ledger_batch_take(struct igpu_ledger_batch *batch,
                            struct igpu_ledger_gpu *gpu);

bool igpu_ledger_marks_copy(struct igpu_ledger_marks *to,
                            const struct igpu_ledger_marks *from);

void igpu_ledger_rows_clear(struct igpu_ledger_rows *rows);
void igpu_ledger_batch_clear(struct igpu_ledger_batch *batch);

/* A post that failed can leave such a row behind. */
bool igpu_ledger_row_is_empty(const struct igpu_ledger_row *row);

#endif
