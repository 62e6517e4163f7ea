/* Each GT's idle time and mean clocks, and for how long the plugin kept the GPU
 * awake, at most. */
#include "collect/evidence.h"

static enum igpu_result derive(const struct igpu_call *call,
                               const struct igpu_evidence *evidence) {
  const struct igpu_device *device = &call->gpu->device;
  const struct igpu_interval *interval = &evidence->interval;
  igpu_sink_put_gts(call->sink, device, IGPU_SERIES_IDLE,
                    &interval->idle_percent);
  igpu_sink_put_gts(call->sink, device, IGPU_SERIES_CLOCK_ACTUAL,
                    &interval->actual_hz);
  igpu_sink_put_gts(call->sink, device, IGPU_SERIES_CLOCK_REQUESTED,
                    &interval->requested_hz);
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_HELD_AWAKE, NULL,
                100 * interval->held_s / interval->span_s);
  return IGPU_OK;
}

const struct igpu_source igpu_sleep_figures_source = {
    .name = "sysfs",
    .gives = "mean clocks, idle time and time held awake",
    .phase = IGPU_PHASE_FIGURES,
    .derive = derive,
};
