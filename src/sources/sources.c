#include "sources/sources.h"

/* Those of sleep and load come first: they settle whether the rest may touch
 * the GPU. Clients come last, as the slowest and as the fallback for load. */
const struct igpu_source *const igpu_sources[IGPU_MAX_SOURCES + 1] = {
    &igpu_sleep_source,  &igpu_idle_source,     &igpu_pmu_source,
    &igpu_wake_source,   &igpu_gt_source,       &igpu_hwmon_source,
    &igpu_rapl_source,   &igpu_memory_source,   &igpu_pcie_source,
    &igpu_health_source, &igpu_counters_source, &igpu_clients_source,
};
