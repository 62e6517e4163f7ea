/* Splits a device's energy by use. No clock and no I/O. */
#ifndef IGPU_SOURCES_CLIENTS_ENERGY_SPLIT_H
#define IGPU_SOURCES_CLIENTS_ENERGY_SPLIT_H

#include "sources/clients/held_energy.h"

/* Zeroed at the start. Free `held.items` at the end. */
struct igpu_energy_split {
  double split_j, powered_s; /* the device's sums at the last split */
  uint64_t read_ns;          /* when the energy was last read */
  double read_powered_s;     /* the device's sum then */
  double working_s;          /* the time since the split that was not idle */
  uint64_t worked_ns;        /* the end of the last period with work */
  double work_w;             /* as last measured */
  double idle_w;             /* as last measured, or 0 */

  bool may_hide_job; /* that nobody is charged for */
  /* Split, and not yet paid. It has idle joules only if a job may hide. */
  struct igpu_energy_span open;
  struct igpu_held_energy held;
};

/* Takes note of a period in which the GPU did `used_s` GPU-seconds. */
void igpu_energy_split_note(struct igpu_energy_split *split,
                            const struct igpu_bills *bills,
                            const struct igpu_period *period, double used_s);

struct igpu_energy_claims {
  const struct igpu_bills *bills;
  struct igpu_unclaimed *classes;
  struct igpu_energy_claim *rest; /* what is unattributed */
};

/* Parts the device's new joules into those of idle time and those of work. */
void igpu_energy_split(struct igpu_energy_split *split,
                       const struct igpu_device_use *device,
                       struct igpu_energy_claims claims);

/* Takes back work, with its energy, that only the time awake suggested, and
 * that was not there when the clients' counters rose. */
void igpu_energy_take_back(struct igpu_energy_split *split,
                           struct igpu_energy_claims claims,
                           const struct igpu_period *period);

/* Turns all weights into joules, if work has new ones. Done at each quick look,
 * it would make a client's share depend on the phase of its frames. If this
 * `is_last`, nothing stays held back. */
void igpu_energy_pay(struct igpu_energy_split *split,
                     struct igpu_energy_claims claims,
                     const struct igpu_period *period, bool is_last);

#endif
