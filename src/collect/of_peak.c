/* Traffic as a share of what the card's memory and its link can carry. */
#include "collect/evidence.h"

#include <math.h>

static void put_share(const struct igpu_call *call, const char *item,
                      double bytes_per_s, double peak_bytes_per_s) {
  if (peak_bytes_per_s > 0)
    igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_OF_PEAK, item,
                  100 * bytes_per_s / peak_bytes_per_s);
}

/* Telemetry comes first: it has all traffic, and has it with or without a
 * stream. */
static struct igpu_traffic best_traffic(const struct igpu_evidence *evidence) {
  struct igpu_traffic best = evidence->traffic;
  for (enum igpu_path path = 0; path < IGPU_PATH_COUNT; path++)
    if (isnan(igpu_traffic_get(&best, path)))
      igpu_traffic_set(&best, path,
                       igpu_traffic_get(&evidence->sampler.bandwidth, path));
  return best;
}

static enum igpu_result derive(const struct igpu_call *call,
                               const struct igpu_evidence *evidence) {
  const struct igpu_traffic traffic = best_traffic(evidence);
  const double peak =
      igpu_gpu_peak_memory_bytes_per_s(call->gpu, evidence->vram_bytes);
  put_share(call, "memory",
            igpu_traffic_get(&traffic, IGPU_PATH_MEMORY_READ) +
                igpu_traffic_get(&traffic, IGPU_PATH_MEMORY_WRITE),
            peak);
  for (enum igpu_path path = IGPU_PATH_PCIE_RX; path <= IGPU_PATH_PCIE_TX;
       path++)
    put_share(call, igpu_path_names[path], igpu_traffic_get(&traffic, path),
              evidence->pcie.link_bytes_per_s);
  if (!traffic.known && call->gpu->settings.groups.count == 0)
    return igpu_absent(call->error,
                       "without telemetry, that needs a MetricGroup");
  return peak > 0
             ? IGPU_OK
             : igpu_absent(call->error, "the peak of this GPU's memory is not "
                                        "known; set PeakMemoryBandwidth");
}

const struct igpu_source igpu_of_peak_source = {
    .name = "sysfs",
    .gives = "share of peak",
    .phase = IGPU_PHASE_FIGURES,
    .derive = derive,
};
