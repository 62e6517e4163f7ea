/* Follows the machine's GPUs and reads them all, within a bounded time. This is
 * all that a front needs. Calls on one collector must not overlap. */
#ifndef IGPU_COLLECT_COLLECTOR_H
#define IGPU_COLLECT_COLLECTOR_H

#include "model/gpu.h"
#include "model/output.h"

struct igpu_collector;

/* How a front wants the GPUs read. */
struct igpu_front {
  struct igpu_timing timing;
  enum igpu_lease_role lease_role;
  bool keeps_ledger; /* if the settings ask for one */
  /* Optional, in place of `Device` and `IgnoreSelected`: whether to read a GPU.
   * It may change all of `gpu` but the device. */
  bool (*admit)(void *context, struct igpu_gpu *gpu);
  void *context;
};

/* The plugin's: a read takes half an interval, and a second at most. */
struct igpu_timing igpu_timing_for(uint64_t interval_ns);

/* Starts threads and samplers, so not before a daemon has forked. Takes
 * `config` over unless it fails, which it does only for lack of memory. Takes
 * at most a quarter of a second. */
struct igpu_collector *igpu_collector_new(struct igpu_config *config,
                                          const struct igpu_front *front);

/* Optional: waits until the hardware counters have opened, which takes seconds
 * where they are borrowed. */
void igpu_collector_await_counters(struct igpu_collector *collector,
                                   uint64_t timeout_ns);

/* Call once per interval. Rates start with the second read. One that comes
 * within the shortest span of the last gives nothing, and returns false. */
bool igpu_collector_read(struct igpu_collector *collector,
                         const struct igpu_output *output);

/* Takes less than a second. What a stuck thread may use is not freed. `output`
 * gets the ledger's last messages. */
void igpu_collector_free(struct igpu_collector *collector,
                         const struct igpu_output *output);

#endif
