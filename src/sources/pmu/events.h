/* Opens and closes a GPU's perf events, under the guard where a change to the
 * GPU could otherwise crash the kernel. */
#ifndef IGPU_SOURCES_PMU_EVENTS_H
#define IGPU_SOURCES_PMU_EVENTS_H

#include "base/backoff.h"
#include "device/guard.h"
#include "device/pmu.h"
#include "sources/source.h"

struct igpu_event_set {
  struct igpu_pmu pmu;
  bool fds_were_short;
  struct igpu_backoff extras_backoff; /* after some were left out */
};

/* Zeroed at the start. The guard's lock covers both sets. */
struct igpu_events {
  struct igpu_guard_user *guard;
  struct igpu_event_set load, waits;
  bool has_sriov, is_guarded;
  uint32_t digest; /* of the settings that the engines were listed under */
};

/* Sees whether events could be opened, and does not wake the GPU. */
enum igpu_result igpu_events_init(struct igpu_events *events,
                                  const struct igpu_call *call);
void igpu_events_release(struct igpu_events *events);

/* Without the lock, as all of these. Opens a closed set. IGPU_SKIPPED while the
 * GPU is being changed. */
enum igpu_result igpu_events_open(struct igpu_events *events,
                                  struct igpu_event_set *set, unsigned gts,
                                  const struct igpu_call *call);

/* Closes an open set if it is for other GTs than `gts`, or if its extras are to
 * give their descriptors back or to take them again. Returns whether it is
 * open.
 */
bool igpu_events_keep(struct igpu_events *events, struct igpu_event_set *set,
                      unsigned gts);

/* -ESTALE if the engines or the functions have changed since the opening. */
int igpu_events_check(const struct igpu_events *events,
                      const struct igpu_call *call);

#endif
