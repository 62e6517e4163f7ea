#include "sources/pmu/events.h"

#include "linux/files.h"

#include <errno.h>

#define LONGEST_RETRY_NS (3600 * IGPU_NS_PER_S)

/* A refusal or a limit lasts, and an attempt may take every descriptor that is
 * free, so those wait for the back-off. */
static enum igpu_result cannot_open(struct igpu_error *error, int code) {
  if (code == -ENOTSUP)
    return igpu_absent(error, "this driver's PMU does not count the work of "
                              "virtual functions; xe does from Linux 6.16 on");
  if (code == -E2BIG) {
    igpu_past_limit(error,
                    "%d engines, %d of a class, and %d PMU events on a GPU",
                    IGPU_MAX_ENGINES, IGPU_MAX_INSTANCES, IGPU_MAX_EVENTS);
    return IGPU_REOPEN;
  }
  igpu_fail(error, code, "cannot open engine counters: perf_event_open: %m");
  igpu_perf_explain(error, code);
  return igpu_perf_refused(code) || code == -EMFILE ? IGPU_REOPEN : IGPU_FAILED;
}

static int read_settings(const struct igpu_events *self,
                         const struct igpu_call *call, int *function_count,
                         uint32_t *digest) {
  const struct igpu_device *device = &call->gpu->device;
  uint64_t guests = 0;
  if (self->has_sriov) {
    const int code = igpu_file_u64(call->files, &guests, "%s/sriov_numvfs",
                                   device->pci_path);
    if (code < 0 || guests >= IGPU_MAX_FUNCTIONS)
      return code < 0 ? code : -E2BIG;
  }
  *function_count = guests ? (int)guests + 1 : 0;
  *digest = igpu_hash_byte(IGPU_HASH_START, (unsigned char)guests);
  const struct igpu_pmu_ops *ops = device->driver->pmu;
  return ops->digest ? ops->digest(call->files, device, digest) : 0;
}

int igpu_events_check(const struct igpu_events *self,
                      const struct igpu_call *call) {
  int function_count = 0;
  uint32_t digest = 0;
  const int code = read_settings(self, call, &function_count, &digest);
  return code == 0 && digest != self->digest ? -ESTALE : code;
}

static void let_go(void *events) {
  struct igpu_events *self = events;
  igpu_perf_close(&self->load.pmu.group);
  igpu_perf_close(&self->waits.pmu.group);
}

/* With the lock. IGPU_OK if events may be opened now. */
static enum igpu_result arm(struct igpu_events *self, bool can_crash,
                            const struct igpu_call *call) {
  struct igpu_error cause;
  const int code = can_crash ? igpu_guard_arm(self->guard, &cause) : 0;
  self->is_guarded = can_crash && code == 0;
  if (code == -EBUSY)
    return IGPU_SKIPPED;
  if (code == 0 || call->gpu->config->unguarded_events)
    return IGPU_OK;
  igpu_fail(call->error, code,
            "engine counters stay closed, since an unbind could crash this "
            "kernel: %s. If this GPU is never unbound or reconfigured, set "
            "UnguardedEvents true",
            cause.text);
  return IGPU_REOPEN;
}

/* The PMU is looked up anew each time, since its CPU and its type can change.
 */
static enum igpu_result start(struct igpu_event_set *set,
                              const struct igpu_call *call) {
  struct igpu_pmu *pmu = &set->pmu;
  const enum igpu_result found =
      pmu->device->driver->pmu->find(pmu, call->error);
  if (found != IGPU_OK)
    return found;
  const int code = igpu_pmu_start(pmu);
  if (code < 0)
    return cannot_open(call->error, code);
  set->fds_were_short = igpu_fds_are_short();
  if (pmu->left_out)
    igpu_backoff_failed(&set->extras_backoff, igpu_now_ns(),
                        call->gpu->timing.interval_ns, LONGEST_RETRY_NS);
  return IGPU_OK;
}

/* With the lock, and after the arming, so that no change can come in between.
 */
static enum igpu_result start_as_set(struct igpu_events *self,
                                     struct igpu_event_set *set, unsigned gts,
                                     const struct igpu_call *call) {
  const int code =
      read_settings(self, call, &set->pmu.function_count, &self->digest);
  if (code == -E2BIG) {
    igpu_past_limit(call->error, "%d virtual functions of a GPU",
                    IGPU_MAX_FUNCTIONS - 1);
    return IGPU_REOPEN;
  }
  if (code < 0)
    return igpu_result_of(
        igpu_fail(call->error, code, "cannot read the engines' settings: %m"));
  set->pmu.gts =
      set->pmu.function_count ? igpu_all_gts(&call->gpu->device) : gts;
  return start(set, call);
}

enum igpu_result igpu_events_open(struct igpu_events *self,
                                  struct igpu_event_set *set, unsigned gts,
                                  const struct igpu_call *call) {
  const struct igpu_device *device = &call->gpu->device;
  const bool can_crash = device->driver->pmu->can_crash(device);
  igpu_guard_lock(self->guard);
  enum igpu_result result = arm(self, can_crash, call);
  if (result == IGPU_OK)
    result = start_as_set(self, set, gts, call);
  igpu_guard_unlock(self->guard);
  return result;
}

bool igpu_events_keep(struct igpu_events *self, struct igpu_event_set *set,
                      unsigned gts) {
  struct igpu_pmu *pmu = &set->pmu;
  igpu_guard_lock(self->guard);
  const bool is_for_others = !gts || (gts != pmu->gts && !pmu->function_count);
  if (is_for_others ||
      (pmu->extras && set->fds_were_short != igpu_fds_are_short()) ||
      (pmu->left_out && igpu_backoff_due(&set->extras_backoff, igpu_now_ns())))
    igpu_perf_close(&pmu->group);
  const bool is_open = pmu->group.count > 0;
  igpu_guard_unlock(self->guard);
  return is_open;
}

enum igpu_result igpu_events_init(struct igpu_events *self,
                                  const struct igpu_call *call) {
  const struct igpu_device *device = &call->gpu->device;
  struct igpu_pmu *pmu = &self->load.pmu;
  pmu->device = self->waits.pmu.device = device;
  self->waits.pmu.is_for_waits = true;
  const enum igpu_result found = device->driver->pmu->find(pmu, call->error);
  if (found != IGPU_OK)
    return found;
  int code = igpu_perf_probe(&pmu->group);
  if (code < 0)
    return cannot_open(call->error, code);
  if ((code = igpu_file_exists(NULL, "%s/sriov_numvfs", device->pci_path)) < 0)
    return igpu_result_of(
        igpu_fail(call->error, code, "cannot look for sriov_numvfs: %m"));
  self->has_sriov = code;
  if (!(self->guard = igpu_guard_user_new(device, let_go, self)))
    return igpu_result_of(igpu_out_of_memory(call->error));
  const bool can_crash = device->driver->pmu->can_crash(device);
  igpu_guard_lock(self->guard);
  const enum igpu_result result = arm(self, can_crash, call);
  igpu_guard_unlock(self->guard);
  return IGPU_MAX(result, IGPU_OK);
}

void igpu_events_release(struct igpu_events *self) {
  if (!self->guard)
    return;
  igpu_guard_lock(self->guard);
  let_go(self);
  igpu_guard_unlock(self->guard);
  igpu_guard_user_free(self->guard);
}
