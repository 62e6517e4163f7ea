/* Sums the slices into the device's own account, by which owners are charged
 * for what their counters do not show. No clock and no I/O. */
#ifndef IGPU_COLLECT_DEVICE_USE_H
#define IGPU_COLLECT_DEVICE_USE_H

#include "collect/account.h"

/* After the slice has its account. */
void igpu_device_use_add(struct igpu_device_use *use,
                         const struct igpu_load_account *account,
                         const struct igpu_slice *slice, double span_s,
                         bool has_work);

/* Sets the work to what the device's totals would be if the interval ended. */
void igpu_device_use_count(struct igpu_device_use *use,
                           const struct igpu_load_account *account,
                           const struct igpu_pmu_events *events,
                           const struct igpu_work_totals *totals);

#endif
