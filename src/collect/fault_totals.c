/* Resets and uncorrectable errors, each of which several sources can tell of.
 * Both are moments, so their conditions end after a quiet time, or with the
 * rebind that is their remedy. */
#include "collect/evidence.h"
#include "linux/fd_budget.h"
#include "model/log_once.h"

#include <errno.h>

#define RESET_QUIET_NS (60 * IGPU_NS_PER_S)
#define UNCORRECTABLE_QUIET_NS (600 * IGPU_NS_PER_S)

/* It outlasts a rebind and a system suspend, as the conditions do. */
struct history {
  struct igpu_seen_binding binding;
  uint64_t faults_read; /* of the last report that was counted */
  double engine_resets, resets;
  uint64_t reset_until_ns, uncorrectable_until_ns;
  struct igpu_logged_fault log_fault, late_name;
  struct igpu_total pcie_nonfatal, pcie_fatal, ras_uncorrectable;
};

static const char *remedy(int code) {
  if (code == -EMFILE)
    return IGPU_FD_REMEDY;
  return code == -EPERM || code == -EACCES
             ? "grant CAP_SYSLOG, and let the service use /dev/kmsg"
             : "let the service or container use /dev/kmsg";
}

/* Both drivers keep only one dump, so while it is there only the log or a
 * counter can show another hang. That is the time to say that the log is
 * wanted. */
static bool is_blind(const struct igpu_call *call, int log_code) {
  struct history *history = call->lasting;
  const bool is = log_code < 0 && !call->gpu->device.driver->lists_errors;
  struct igpu_error error;
  if (is)
    igpu_fail(&error, log_code,
              "cannot read it: %m; while the dump of a hang is there, further "
              "hangs go unnoticed; %s",
              remedy(log_code));
  igpu_log_once(&history->log_fault, call->sink, "kernel log",
                is ? error.text : NULL);
  return is;
}

/* Each account of resets can miss some, so the highest holds. */
static void count_resets(const struct igpu_call *call,
                         const struct igpu_evidence *evidence) {
  struct history *history = call->lasting;
  const struct igpu_faults_report *faults = &evidence->faults;
  const char *process = faults->latest.process;
  if (evidence->ras.engine_resets.known)
    history->engine_resets = evidence->ras.engine_resets.count;
  const double most = IGPU_MAX(
      faults->seen_resets, history->engine_resets + faults->announced_resets);
  const bool has_risen = most > history->resets;
  history->resets = most;
  history->faults_read = evidence->faults_read;
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_ERRORS, "resets", most);

  /* The line that names the process can come a read after the first. */
  if (!has_risen && *process) {
    struct igpu_error line;
    igpu_fail(&line, 0, "the hang was in %s", process);
    igpu_log_once(&history->late_name, call->sink, "reset", line.text);
  }
  if (is_blind(call, faults->log_code) || has_risen)
    history->reset_until_ns = igpu_now_ns() + RESET_QUIET_NS;
  if (has_risen) {
    char path[IGPU_PATH_SIZE];
    call->gpu->device.driver->dump_path(&call->gpu->device, path);
    igpu_sink_condition(
        call->sink, IGPU_CONDITION_RESET, true,
        "the GPU hung or was reset%s%s; see the kernel log and %s",
        *process ? ", in " : "", process, path);
  } else if (igpu_now_ns() >= history->reset_until_ns && !faults->is_wedged) {
    igpu_sink_condition(call->sink, IGPU_CONDITION_RESET, false,
                        "the GPU has had no further hang or reset");
  }
}

static void watch_total(const struct igpu_call *call, const char *kind,
                        struct igpu_total now, struct igpu_total *before) {
  struct history *history = call->lasting;
  if (now.known && before->known && now.count > before->count) {
    history->uncorrectable_until_ns = igpu_now_ns() + UNCORRECTABLE_QUIET_NS;
    igpu_sink_condition(call->sink, IGPU_CONDITION_UNCORRECTABLE, true,
                        "an uncorrectable error (%s) may have spoilt results; "
                        "see the kernel log",
                        kind);
  }
  if (now.known)
    *before = now;
}

static enum igpu_result derive(const struct igpu_call *call,
                               const struct igpu_evidence *evidence) {
  struct history *history = call->lasting;
  const struct igpu_device *device = &call->gpu->device;
  if (igpu_binding_follow(&history->binding, device))
    history->reset_until_ns = history->uncorrectable_until_ns = 0;
  if (evidence->faults_read > history->faults_read)
    count_resets(call, evidence);
  watch_total(call, "pcie_nonfatal", evidence->pcie.nonfatal,
              &history->pcie_nonfatal);
  watch_total(call, "pcie_fatal", evidence->pcie.fatal, &history->pcie_fatal);
  watch_total(call, "ras_uncorrectable", evidence->ras.uncorrectable,
              &history->ras_uncorrectable);
  if (igpu_now_ns() >= history->uncorrectable_until_ns)
    igpu_sink_condition(call->sink, IGPU_CONDITION_UNCORRECTABLE, false,
                        "the GPU has had no further uncorrectable error");
  return IGPU_OK;
}

const struct igpu_source igpu_fault_totals_source = {
    .name = "sysfs",
    .gives = "resets and uncorrectable errors",
    .phase = IGPU_PHASE_FIGURES,
    .lasting_size = sizeof(struct history),
    .derive = derive,
};
