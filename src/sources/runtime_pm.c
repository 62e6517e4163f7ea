/* Runtime suspend, from the PCI function's power folder, which anyone may read
 * and which wakes nothing. */
#include "base/stamp.h"
#include "linux/files.h"
#include "sources/source.h"

#include <errno.h>
#include <string.h>

/* The kernel's account and our clock are not read at the same instant. */
#define SKEW_S 0.05

enum { STATUS_SIZE = 16 };

struct reading {
  struct igpu_stamp time; /* "never" if there is nothing to compare with */
  uint64_t suspended_ms;
  bool is_suspended;
};

struct runtime_pm {
  struct reading slice, interval; /* at their starts */
  double autosuspend_s;
  bool has_console;
};

/* 0 if runtime suspend is turned off. Where in doubt, it is on. */
static double autosuspend_s(const struct igpu_call *call) {
  const struct igpu_device *device = &call->gpu->device;
  char control[16];
  igpu_file_text(call->files, control, sizeof control, "%s/power/control",
                 device->pci_path);
  if (strcmp(control, "on") == 0)
    return 0;
  int64_t delay_ms = device->driver->autosuspend_ms;
  igpu_file_i64(call->files, &delay_ms, "%s/power/autosuspend_delay_ms",
                device->pci_path);
  if (delay_ms < 0 || delay_ms > INT32_MAX)
    return 0;
  return (double)IGPU_MAX(delay_ms, 1) / 1e3;
}

/* Its bridge can cut the power at any time during a suspend. */
static bool is_off(const struct igpu_call *call) {
  char state[16];
  igpu_file_text(call->files, state, sizeof state, "%s/power_state",
                 call->gpu->device.pci_path);
  return strcmp(state, "D3hot") != 0;
}

/* Only kernels with CONFIG_PM_ADVANCED_DEBUG tell. */
static bool is_held(const struct igpu_call *call) {
  uint64_t holds = 0;
  igpu_file_u64(NULL, &holds, "%s/power/runtime_usage",
                call->gpu->device.pci_path);
  return holds > 0;
}

static int cannot_read(const struct igpu_call *call, const char *name,
                       int code) {
  struct runtime_pm *pm = call->state;
  pm->slice.time = (struct igpu_stamp){0};
  return igpu_fail(call->error, code, "cannot read %s/power/%s: %m",
                   call->gpu->device.pci_path, name);
}

/* NaN without an earlier reading. */
static double asleep_s(const struct reading *from, const struct reading *to) {
  return from->time.ns && to->suspended_ms >= from->suspended_ms
             ? (double)(to->suspended_ms - from->suspended_ms) / 1e3
             : NAN;
}

static bool slept_through(const struct reading *from,
                          const struct reading *to) {
  const uint64_t doubt_ns = from->time.doubt_ns + to->time.doubt_ns;
  return from->is_suspended && to->is_suspended &&
         asleep_s(from, to) + SKEW_S + igpu_seconds(doubt_ns) >=
             igpu_seconds(to->time.ns - from->time.ns);
}

static void end_interval(const struct igpu_call *call,
                         const struct reading *now) {
  struct runtime_pm *pm = call->state;
  struct igpu_power_report *report = call->report;
  const bool has_slept_through = slept_through(&pm->interval, now);
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_SUSPENDED, NULL,
                has_slept_through
                    ? 100
                    : 100 * asleep_s(&pm->interval, now) /
                          igpu_stamps_seconds(pm->interval.time, now->time));
  pm->interval = *now;
  if (!has_slept_through)
    pm->autosuspend_s = autosuspend_s(call);
  report->is_off = now->is_suspended && is_off(call);
}

static int read_time(const struct igpu_call *call, struct reading *now) {
  const uint64_t before_ns = igpu_now_ns();
  const int code = igpu_file_u64(call->files, &now->suspended_ms,
                                 "%s/power/runtime_suspended_time",
                                 call->gpu->device.pci_path);
  now->time = igpu_stamp_since(before_ns);
  return code;
}

static bool sleeps_on(const struct igpu_call *call) {
  const struct runtime_pm *pm = call->state;
  struct reading now = {.is_suspended = true};
  return pm->slice.is_suspended && read_time(call, &now) == 0 &&
         slept_through(&pm->slice, &now);
}

static int read_status(const struct igpu_call *call, char status[STATUS_SIZE]) {
  return igpu_file_text(call->files, status, STATUS_SIZE,
                        "%s/power/runtime_status", call->gpu->device.pci_path);
}

/* A GPU that is suspending counts as suspended: a read would call it back. */
static bool says_suspended(const char *status) {
  return strncmp(status, "suspend", strlen("suspend")) == 0;
}

/* A GPU that was awake at the last look, and has slept since, may have gone to
 * sleep just after `status` was read. */
static int measure(const struct igpu_call *call, char status[STATUS_SIZE]) {
  struct runtime_pm *pm = call->state;
  struct igpu_power_report *report = call->report;
  struct reading now = {0};
  const int code = read_time(call, &now);
  if (code < 0) {
    if (call->look->ends_interval) {
      pm->interval.time = (struct igpu_stamp){0};
      pm->autosuspend_s = autosuspend_s(call);
    }
    return cannot_read(call, "runtime_suspended_time", code);
  }
  report->asleep_s = IGPU_MAX(asleep_s(&pm->slice, &now), 0);
  if (report->asleep_s > 0 && !pm->slice.is_suspended &&
      !says_suspended(status))
    read_status(call, status);
  now.is_suspended = says_suspended(status);
  pm->slice = now;
  if (call->look->ends_interval)
    end_interval(call, &now);
  return 0;
}

static enum igpu_result look_at_power(const struct igpu_call *call) {
  struct runtime_pm *pm = call->state;
  const char *folder = call->gpu->device.pci_path;
  struct igpu_power_report *report = call->report;
  report->has_console = pm->has_console;
  if (!call->look->ends_interval && sleeps_on(call)) {
    report->power = IGPU_POWER_SUSPENDED;
    report->sleeps_on = true;
    return IGPU_OK;
  }
  char status[STATUS_SIZE];
  int code = read_status(call, status);
  if (code < 0 && code != -ENOENT)
    return igpu_result_of(cannot_read(call, "runtime_status", code));
  if (code == -ENOENT || strcmp(status, "unsupported") == 0)
    code = 0;
  else
    code = measure(call, status);
  const bool is_suspended = says_suspended(status);
  report->power = is_suspended ? IGPU_POWER_SUSPENDED : IGPU_POWER_AWAKE;
  report->autosuspend_s = pm->autosuspend_s;
  report->is_held = !is_suspended && call->look->may_be_polled && is_held(call);
  /* A framebuffer is made only once a screen is connected. */
  if (call->look->ends_interval && !is_suspended)
    report->has_console = pm->has_console =
        igpu_file_exists(NULL, "%s/graphics", folder) != 0;
  return igpu_result_of(code);
}

const struct igpu_source igpu_runtime_pm_source = {
    .name = "sysfs",
    .gives = "runtime suspend",
    .report = IGPU_REPORT_POWER,
    .state_size = sizeof(struct runtime_pm),
    .look = look_at_power,
};
