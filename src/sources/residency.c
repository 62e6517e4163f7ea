/* Each GT's time in C6, and whether it is awake now, from sysfs. Reading the
 * time wakes the GPU. */
#include "base/stamp.h"
#include "linux/files.h"
#include "sources/source.h"

#include <string.h>

struct residency {
  struct igpu_gt_files files;
  struct {
    struct igpu_stamp read; /* "never" if there is nothing to compare with */
    uint64_t residency_ms;
  } gts[IGPU_MAX_GTS];
};

static int measure(const struct igpu_call *call, unsigned gt) {
  struct residency *self = call->state;
  struct igpu_residency_report *report = call->report;
  const struct igpu_gt_layout *layout = self->files.layout;
  uint64_t residency_ms = 0;
  const uint64_t before_ns = igpu_now_ns();
  const int code = igpu_gt_read(call->files, &self->files, gt,
                                layout->residency, &residency_ms, call->error);
  const struct igpu_stamp now =
      code > 0 ? igpu_stamp_since(before_ns) : (struct igpu_stamp){0};
  const struct igpu_stamp before = self->gts[gt].read;
  const uint64_t rise_ms =
      (residency_ms - self->gts[gt].residency_ms) & layout->residency_mask;
  report->read_gts |= 1U << gt;
  const bool is_sure =
      igpu_seconds(before.doubt_ns + now.doubt_ns) <= IGPU_OWN_READS_S ||
      igpu_stamps_are_sure(before, now);
  report->span_s[gt] =
      before.ns && now.ns && is_sure ? igpu_seconds(now.ns - before.ns) : NAN;
  report->idle_s[gt] = (double)rise_ms / 1e3;
  self->gts[gt].read = now;
  self->gts[gt].residency_ms = residency_ms;
  return code;
}

/* i915's clock reads 0 in RC6, but xe's may not. */
static int is_awake(const struct igpu_call *call, unsigned gt) {
  const struct igpu_gt_files *files = &((struct residency *)call->state)->files;
  if (files->layout->idle_status) {
    char status[16];
    igpu_file_text(call->files, status, sizeof status, "%s/%s",
                   files->folders[gt], files->layout->idle_status);
    return strcmp(status, "gt-c6") != 0;
  }
  uint64_t mhz = 0;
  const int code = igpu_gt_read(call->files, files, gt, files->layout->actual,
                                &mhz, call->error);
  return code < 0 ? code : mhz > 0;
}

static enum igpu_result look_at_gts(const struct igpu_call *call) {
  const struct igpu_device *device = &call->gpu->device;
  struct igpu_residency_report *report = call->report;
  const bool may_wake = call->look->may_wake;
  int result = 0;
  for (unsigned gt = 0; gt < device->gt_count; gt++) {
    if (!(call->look->gts & 1U << gt))
      continue;
    const int timed = may_wake ? measure(call, gt) : 0;
    const bool may_be_awake =
        may_wake ? !(report->span_s[gt] - report->idle_s[gt] <= 1e-3)
                 : !device->driver->clocks_wake;
    /* Where a read of the clock would keep it awake, its time has to tell. */
    const int awake =
        igpu_reads_forbid_rc6(device)
            ? may_wake && report->idle_s[gt] < report->span_s[gt] / 2
        : may_be_awake ? is_awake(call, gt)
                       : 0;
    report->awake_gts |= (unsigned)(awake != 0) << gt;
    result = IGPU_MIN(result, IGPU_MIN(timed, awake));
  }
  return igpu_result_of(result);
}

/* Where no look was needed, the PMU has told the same. */
static enum igpu_result confirm(const struct igpu_call *call) {
  (void)call;
  return IGPU_OK;
}

static enum igpu_result open_residency(const struct igpu_call *call) {
  struct residency *self = call->state;
  return igpu_gt_files_find(&self->files, &call->gpu->device, call->error);
}

const struct igpu_source igpu_residency_source = {
    .name = "sysfs",
    .gives = "idle residency",
    .report = IGPU_REPORT_RESIDENCY,
    .state_size = sizeof(struct residency),
    .open = open_residency,
    .look = look_at_gts,
    .read = confirm,
    .wakes = true,
};
