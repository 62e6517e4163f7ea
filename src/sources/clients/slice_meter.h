/* From a client's counters to what it did since the look before. No I/O. */
#ifndef IGPU_SOURCES_CLIENTS_SLICE_METER_H
#define IGPU_SOURCES_CLIENTS_SLICE_METER_H

#include "linux/fdinfo.h"
#include "sources/reports.h"

/* Zeroed, it has never been read. */
struct igpu_slice_meter {
  unsigned classes;                   /* a mask of those that have been read */
  uint64_t highest[IGPU_CLASS_COUNT]; /* a counter may dip, and catches up */
  double share[IGPU_CLASS_COUNT];     /* in its last slice */
  enum igpu_class job_class;          /* of its last work, if it has worked */
  struct igpu_silent_job job;
};

/* One GPU's looks that read counters. */
struct igpu_slice_times {
  uint64_t first_ns, previous_ns, now_ns;
  double work_per_s; /* of one busy engine; 0 while unknown */
};

/* Adds the client to `sum`. A new one brings its whole past, which `absent_ns`,
 * when it did not exist yet, must date. */
void igpu_slice_meter_read(struct igpu_slice_meter *meter,
                           const struct igpu_slice_times *times,
                           const struct igpu_fdinfo *info, uint64_t absent_ns,
                           struct igpu_client_work *sum);

/* For a client that was not found. */
void igpu_slice_meter_leave(struct igpu_slice_meter *meter,
                            struct igpu_client_work *sum);

#endif
