/* What the sources of one GPU tell each other about its sleep and its load. The
 * sleep source is read first and starts each read's entries afresh. */
#ifndef IGPU_CORE_ACTIVITY_H
#define IGPU_CORE_ACTIVITY_H

#include "core/base.h"

enum igpu_load { IGPU_LOAD_UNKNOWN, IGPU_LOAD_IDLE, IGPU_LOAD_BUSY };

struct igpu_activity {
  bool suspended;     /* runtime-suspended now */
  bool slept_through; /* ...and ever since the read before */

  /* Whether this read may do what resumes a GPU or restarts its autosuspend
   * timer. Settled before any source but those of load is read. */
  bool may_wake;

  enum igpu_load load; /* since the read before */
  uint64_t busy_ns;    /* when work was last seen; 0 for never */

  /* The counters source keeps this true while its sampler runs. */
  bool sampler_runs;
};

#endif
