/* From a client's counters to what it did in one interval. No I/O. */
#ifndef IGPU_SOURCES_CLIENTS_USAGE_H
#define IGPU_SOURCES_CLIENTS_USAGE_H

#include "base/stamp.h"
#include "linux/fdinfo.h"

/* Of one client, or of several together. */
struct igpu_usage {
  unsigned classes, regions; /* masks of those that exist */
  unsigned unsure_classes,
      unsure_regions;             /* ...and of those without a figure */
  double share[IGPU_CLASS_COUNT]; /* of the class's engines, 0 to 1 */
  double work[IGPU_CLASS_COUNT];  /* in the driver's unit; never unsure */
  double resident_bytes[IGPU_REGION_COUNT];
};

void igpu_usage_add(struct igpu_usage *sum, const struct igpu_usage *usage);

/* What is kept of a client from read to read. Zeroed, it has never been read.
 */
struct igpu_meter {
  struct igpu_meter_class {
    uint64_t highest; /* a counter may dip, and then catches up */
    uint64_t clock;
    struct igpu_stamp
        read; /* moved on over intervals in which the GPU was idle */
    uint64_t read_number;
  } by_class[IGPU_CLASS_COUNT];
  unsigned classes;
};

/* One GPU's reads. xe's clock may stop or restart while the GPU is suspended.
 */
struct igpu_timeline {
  uint64_t read_number;
  bool was_suspended;   /* at some time since the read before */
  uint64_t first_ns;    /* work from before the first read is not counted */
  uint64_t previous_ns; /* 0 in the first read */
  uint64_t now_ns;
  double work_per_s; /* of one busy engine; 0 until xe's clock is timed */
  struct igpu_meter_class clock; /* its last reading, from any client */
};

/* Learns the unit of work from the first client of a read that shows it. */
void igpu_timeline_calibrate(struct igpu_timeline *timeline,
                             const struct igpu_fdinfo *info,
                             struct igpu_stamp read);

/* A client that is new to the meter brings its whole past. That counts only as
 * far as `absent_ns`, when the client did not exist yet, can date it. */
void igpu_meter_read(struct igpu_meter *meter,
                     const struct igpu_timeline *timeline,
                     const struct igpu_fdinfo *info, struct igpu_stamp read,
                     uint64_t absent_ns, struct igpu_usage *usage);

/* The same from an earlier reading, if the GPU has not been used since. */
void igpu_meter_recall(struct igpu_meter *meter, struct igpu_timeline timeline,
                       const struct igpu_fdinfo *info, uint64_t absent_ns,
                       struct igpu_usage *usage);

/* For a client that was not read. `idle_classes` are known to have been idle.
 */
void igpu_meter_skip(struct igpu_meter *meter,
                     const struct igpu_timeline *timeline,
                     unsigned idle_classes, struct igpu_usage *usage);

#endif
