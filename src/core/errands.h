/* Makes calls that may never return on another thread, and waits a bounded time
 * for them. One thread does them all until it gets stuck. Then another takes
 * over, for every subject but that one: no call is made behind a stuck one.
 * Calls on one object must not overlap. */
#ifndef IGPU_CORE_ERRANDS_H
#define IGPU_CORE_ERRANDS_H

#include "core/base.h"

struct igpu_errands;

struct igpu_errand {
  uint64_t subject;
  void (*run)(void *data); /* gets a copy, and may touch nothing else */
  void *data;              /* overwritten with that copy on success */
  size_t size;
};

/* `largest` bounds the size of every errand's data. */
struct igpu_errands *igpu_errands_new(size_t largest);

/* Does not wait for stuck threads, which free themselves if they ever return.
 */
void igpu_errands_free(struct igpu_errands *errands);

/* Sets the deadline that the errands from now on share. */
void igpu_errands_allow(struct igpu_errands *errands, uint64_t deadline_ns);

/* Returns -ETIMEDOUT if this or an earlier errand on the subject is stuck,
 * -ETIME if another has used up the time, or why there is no thread. */
int igpu_errands_run(struct igpu_errands *errands,
                     const struct igpu_errand *errand);

#endif
