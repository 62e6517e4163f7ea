/* One source on one GPU: its memory, its calls, and trying again. For one
 * thread at a time. */
#ifndef IGPU_COLLECT_SLOT_H
#define IGPU_COLLECT_SLOT_H

#include "base/backoff.h"
#include "model/log_once.h"
#include "sources/source.h"

/* It points into itself, so it must not move. */
struct igpu_slot {
  const struct igpu_source *source;
  struct igpu_call call;
  struct igpu_gpu gpu;           /* may be set while the source is closed */
  struct igpu_activity activity; /* these two are to be set before each call */
  struct igpu_look look;

  enum igpu_result result; /* of the last read; never IGPU_REOPEN */
  struct igpu_error error;
  struct igpu_sink sink;
  uint64_t turn;      /* the number of the last read */
  uint64_t last_read; /* likewise, in which the source was called */

  enum igpu_result look_result; /* the worst since then, with its error */
  struct igpu_error look_error;

  bool is_open, full_read_failed;
  struct igpu_backoff backoff;
  struct igpu_fd_cache files;
  struct igpu_logged_fault logged;
};

/* For a zeroed slot. False if memory is short. */
bool igpu_slot_init(struct igpu_slot *slot, const struct igpu_source *source,
                    struct igpu_proc_search *search);

/* Opens the source if it is closed and its back-off has run out. */
void igpu_slot_open(struct igpu_slot *slot);

/* The same, then calls `function`, which is the source's `look` or `adjust`.
 * The next read tells how it fared. */
void igpu_slot_look(struct igpu_slot *slot, uint64_t read_number,
                    enum igpu_result (*function)(const struct igpu_call *));

/* Opens it likewise, then reads it. Only `derive` uses `evidence`. */
void igpu_slot_read(struct igpu_slot *slot, uint64_t read_number,
                    const struct igpu_evidence *evidence);

/* Closes the source and forgets its failures, though not what was logged. */
void igpu_slot_reset(struct igpu_slot *slot);

/* For a closed slot, also after a failed init. */
void igpu_slot_release(struct igpu_slot *slot);

#endif
