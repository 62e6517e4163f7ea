#include "collect/status.h"

#include <stdio.h>
#include <string.h>

static const char late_reason[] =
    "a call has not returned in time; its series are late or missing; if they "
    "stay away, see the kernel log for a hung GPU";

static void name_late_sources(struct igpu_statuses *statuses,
                              struct igpu_status_log *log) {
  struct igpu_error text = {""};
  for (size_t i = 0; i < statuses->count; i++) {
    struct igpu_status *status = &statuses->of[i];
    if (!statuses->is_late[i])
      continue;
    status->result = IGPU_FAILED;
    status->reason = late_reason;
    igpu_error_append(&text, "%s%s (%s)", *text.text ? ", " : "",
                      status->source, status->gives);
  }
  if (*text.text)
    igpu_error_append(&text, ": %s", late_reason);
  else if (statuses->is_unfinished)
    igpu_error_append(&text,
                      "some series are late, though no call is stuck; the host "
                      "may be overloaded, or Interval too short");
  igpu_log_once(&log->logged, &log->sink, "reading",
                *text.text ? text.text : NULL);
}

/* One that fails from the start has a lasting cause, unless it is only late. */
static void note_new_failures(struct igpu_statuses *statuses,
                              struct igpu_status_log *log) {
  for (size_t i = 0; i < statuses->count; i++) {
    struct igpu_status *status = &statuses->of[i];
    status->has_just_failed =
        status->result == IGPU_FAILED &&
        (statuses->is_late[i] ? log->results[i] != IGPU_FAILED
                              : log->results[i] == IGPU_OK);
    log->results[i] = status->result;
  }
}

/* Sources that share a name share a value, which the worst of them decides. */
static void put_up(const struct igpu_statuses *statuses,
                   const struct igpu_device *device,
                   const struct igpu_output *output) {
  bool done[IGPU_MAX_SOURCES] = {false};
  for (size_t i = 0; i < statuses->count; i++) {
    if (done[i] || statuses->is_verdict[i])
      continue;
    enum igpu_result worst = IGPU_SKIPPED;
    for (size_t k = i; k < statuses->count; k++)
      if (strcmp(statuses->of[k].source, statuses->of[i].source) == 0) {
        worst = IGPU_MAX(worst, statuses->of[k].result);
        done[k] = true;
      }
    struct igpu_value up = {.series = IGPU_SERIES_UP,
                            .number = worst == IGPU_OK};
    snprintf(up.item, sizeof up.item, "%s", statuses->of[i].source);
    if (worst >= IGPU_OK)
      output->value(output->context, device, &up);
  }
}

void igpu_statuses_deliver(struct igpu_statuses *statuses,
                           struct igpu_status_log *log,
                           const struct igpu_device *device,
                           const struct igpu_output *output) {
  name_late_sources(statuses, log);
  note_new_failures(statuses, log);
  igpu_sink_deliver(&log->sink, device, false, output);
  if (output->value) {
    struct igpu_value identity = {.series = IGPU_SERIES_DEVICE, .number = 1};
    snprintf(identity.item, sizeof identity.item, "%04x_%04x",
             device->vendor_id, device->device_id);
    output->value(output->context, device, &identity);
    put_up(statuses, device, output);
  }
  for (size_t i = 0; output->status && i < statuses->count; i++)
    output->status(output->context, device, &statuses->of[i]);
}
