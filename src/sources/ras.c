/* Hardware errors and engine resets, where the driver counts them. */
#include "device/error_counters.h"
#include "model/rising.h"
#include "sources/source.h"

/* Totals count from the first read, and on across a rebind. */
struct lasting {
  bool has_started;
  struct igpu_rising counts[IGPU_ERROR_KINDS];
};

static enum igpu_result read_ras(const struct igpu_call *call) {
  if (igpu_call_would_forbid_rc6(call))
    return IGPU_SKIPPED;
  uint64_t counts[IGPU_ERROR_KINDS];
  const enum igpu_result result =
      igpu_error_counters_read(&call->gpu->device, counts, call->error);
  if (result != IGPU_OK)
    return result;

  struct lasting *lasting = call->lasting;
  double totals[IGPU_ERROR_KINDS];
  for (enum igpu_error_kind kind = 0; kind < IGPU_ERROR_KINDS; kind++) {
    if (!lasting->has_started)
      lasting->counts[kind].last = counts[kind];
    totals[kind] =
        (double)igpu_rising_add(&lasting->counts[kind], counts[kind]);
  }
  lasting->has_started = true;
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_ERRORS, "ras_correctable",
                totals[IGPU_ERRORS_CORRECTABLE]);
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_ERRORS,
                "ras_uncorrectable", totals[IGPU_ERRORS_UNCORRECTABLE]);
  *(struct igpu_ras_report *)call->report =
      (struct igpu_ras_report){{true, totals[IGPU_ERRORS_ENGINE_RESETS]},
                               {true, totals[IGPU_ERRORS_UNCORRECTABLE]}};
  return IGPU_OK;
}

static enum igpu_result open_ras(const struct igpu_call *call) {
  return call->gpu->device.driver->lists_errors
             ? IGPU_OK
             : igpu_absent(call->error,
                           "only Intel's out-of-tree i915 counts them");
}

const struct igpu_source igpu_ras_source = {
    .name = "sysfs",
    .gives = "RAS errors",
    .report = IGPU_REPORT_RAS,
    .lasting_size = sizeof(struct lasting),
    .open = open_ras,
    .read = read_ras,
};
