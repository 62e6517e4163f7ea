/* Splits a device's energy by use. No clock and no I/O. */
#ifndef IGPU_SOURCES_CLIENTS_ENERGY_SPLIT_H
#define IGPU_SOURCES_CLIENTS_ENERGY_SPLIT_H

#include "sources/clients/claims.h"

/* Zeroed at the start. */
struct igpu_energy_split {
  double split_j, powered_s; /* the device's sums at the last split */
  double working_s;          /* the time since then that was not idle */
  double idle_w;             /* as last measured, or 0 */
};

/* Takes note of a period in which the GPU did `used_s` GPU-seconds. */
void igpu_energy_split_note(struct igpu_energy_split *split,
                            const struct igpu_period *period, double used_s);

/* Turns all weights into joules, if the device has new ones. `rest` is the
 * claim of what is unattributed. */
void igpu_energy_split(struct igpu_energy_split *split,
                       const struct igpu_device_use *device,
                       const struct igpu_bills *bills,
                       struct igpu_unclaimed *classes,
                       struct igpu_energy_claim *rest);

#endif
