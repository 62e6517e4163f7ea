/* Finds whose the work is that the device has done beyond its clients'
 * counters: that of a client that left, or of a job that shows only at its end.
 * No clock and no I/O. docs/measuring.md has the rules in words. */
#ifndef IGPU_SOURCES_CLIENTS_CLAIMS_H
#define IGPU_SOURCES_CLIENTS_CLAIMS_H

#include "sources/clients/bill.h"
#include "sources/reports.h"

/* A job that shows no time has never left its engine, which so is busy for at
 * least this share of a period. */
#define IGPU_FULL 0.9

/* Work and joules wait this long for a client to show its job. */
#define IGPU_LONGEST_JOB_S 3600.0

/* The time between two readings of the clients. */
struct igpu_period {
  uint64_t from_ns, until_ns;
  double span_s;                    /* of its slices with work */
  struct igpu_device_use device;    /* with the rises in place of the sums */
  double engines[IGPU_CLASS_COUNT]; /* that make up the whole GPU */
  double listed[IGPU_CLASS_COUNT];  /* with those that are switched off */
  bool sees_all;                    /* no client is hidden */
  bool hides_jobs; /* a job's time shows only when it leaves its engine */
};

struct igpu_pool {
  double work_s;
  struct igpu_energy_claim energy;
};

/* One class's work that nobody has been charged for. Zeroed at the start. */
struct igpu_unclaimed {
  struct igpu_pool open;   /* a client that is known may yet claim it */
  struct igpu_pool unseen; /* only a counter can */
  double lead_s;           /* charged, and not yet counted by the device */
  double unseen_rate;      /* in the last period */
  double unseen_for_s;     /* for how long that has been above 0 */
  double full_for_s;       /* likewise, unexplained work has filled an engine */
};

/* Charges each bill its `new_s` and its claims, in `charge` and `energy`.
 * Returns whether there is work that a client yet to be found may explain. */
bool igpu_claims_settle(struct igpu_unclaimed *classes,
                        const struct igpu_bills *bills,
                        const struct igpu_period *period);

/* Before the looks stop: a job goes to the only client that can have it. */
void igpu_claims_break(struct igpu_unclaimed *classes,
                       const struct igpu_bills *bills,
                       const struct igpu_period *period);

/* It may have a job on those GTs whose time is still to show. */
bool igpu_claims_may_hide_job(const struct igpu_bill *bill,
                              const struct igpu_gt_use *gts,
                              const struct igpu_period *period);

/* Charges work that no counter of the device is compared with. */
void igpu_claims_charge(struct igpu_bill *bill, enum igpu_class class,
                        double work_s, const struct igpu_period *period);

/* Moves up to `work_s` out of the pool, with its part of the energy. Returns
 * the work that was moved. */
double igpu_pool_take(struct igpu_pool *pool, double work_s,
                      struct igpu_energy_claim *energy);

#endif
