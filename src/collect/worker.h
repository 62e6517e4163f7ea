/* Looks at one GPU and reads its sources, away from the front's thread. A
 * source that is slow or blocked costs only its own series: the others go on,
 * and what it gives later is delivered with its own time. The collector alone
 * calls these functions. */
#ifndef IGPU_COLLECT_WORKER_H
#define IGPU_COLLECT_WORKER_H

#include "linux/timer.h"
#include "sources/source.h"

struct igpu_worker;

/* Starts a thread, which opens the sources at once. While the GPU is suspended,
 * the worker sets `shared_timer`, which is to call igpu_worker_peek. */
int igpu_worker_new(const struct igpu_gpu *gpu, struct igpu_proc_search *search,
                    struct igpu_timer *shared_timer,
                    struct igpu_worker **worker);

/* From any thread: sees whether a suspended GPU has woken. */
void igpu_worker_peek(struct igpu_worker *worker);

/* Has all sources closed, and from the next read on start anew for `gpu`. With
 * NULL they stay closed. */
void igpu_worker_restart(struct igpu_worker *worker,
                         const struct igpu_gpu *gpu);

/* Delivers what came too late for the read before, and starts a read. */
void igpu_worker_start(struct igpu_worker *worker, uint64_t read_number,
                       uint64_t read_ns, const struct igpu_output *output);

/* Waits for the opening, the read or the closing. False at the deadline. */
bool igpu_worker_wait(struct igpu_worker *worker, uint64_t deadline_ns);

/* Goes on without a source that has been running since the last check. */
void igpu_worker_check(struct igpu_worker *worker);

/* For a GPU that is present: passes on what is ready, and how each source
 * fared. `index` is for the callback `gpu`. */
void igpu_worker_deliver(struct igpu_worker *worker, unsigned index,
                         const struct igpu_output *output);

/* Call once its sources are closed. Returns false for a stuck worker, which is
 * left running and may still use the configuration and the search. */
bool igpu_worker_free(struct igpu_worker *worker, uint64_t deadline_ns);

/* For use before the first read. True also if they failed to open. */
bool igpu_worker_has_opened_counters(struct igpu_worker *worker);

#endif
