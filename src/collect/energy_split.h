/* Splits a device's energy among its clients, by their use. Pure: no clock and
 * no I/O. docs/measuring.md has the rules in words. */
#ifndef IGPU_COLLECT_ENERGY_SPLIT_H
#define IGPU_COLLECT_ENERGY_SPLIT_H

#include "linux/engine_class.h"
#include "sources/reports.h"

/* The device's account of one read, for comparing with the clients'. */
struct igpu_device_use {
  bool is_counted;                 /* else `busy_s` is 0 */
  double busy_s[IGPU_CLASS_COUNT]; /* of the class's mean engine */
  double owed_s; /* the most work of one engine that it will find later */
};

/* What one read has found. Times are GPU-seconds: a class's busy time, divided
 * by the number of its engines. */
struct igpu_split_input {
  double interval_s;
  double awake_s;             /* of the interval */
  struct igpu_total energy_j; /* the device's, since the start */
  struct igpu_device_use device;
  struct igpu_client_use clients;
};

/* Zeroed at the start. */
struct igpu_energy_split {
  struct igpu_total unattributed_j, unattributed_s;

  double split_j; /* of the device's total */
  /* Since the last split: the clients' weight, that of all else, and the time.
   */
  double weight_s, rest_s, waited_s;
  double owed_s;                    /* for how long some client has owed work */
  double ahead_s[IGPU_CLASS_COUNT]; /* the device, of the clients; may be
                                       negative */
  double credit_s[IGPU_CLASS_COUNT]; /* how far the clients may yet catch up */
};

/* Returns the joules for each GPU-second of weight since the last split, or a
 * negative number if this is not the time to split. */
double igpu_energy_split_add(struct igpu_energy_split *split,
                             const struct igpu_split_input *input);

#endif
