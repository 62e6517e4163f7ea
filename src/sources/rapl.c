/* Power and energy of an integrated GPU, from the processor's RAPL counter: the
 * perf event power/energy-gpu, or else the powercap zone "uncore", which only
 * root may read. Neither wakes the GPU. On some processors it never moves. */
#include "device/family.h"
#include "linux/files.h"
#include "linux/perf.h"
#include "model/energy.h"
#include "sources/source.h"

#include <errno.h>
#include <string.h>

#define POWERCAP "/sys/class/powercap"
#define FIRST_PACKAGE "intel-rapl:0:"
#define PERF_UNITS_PER_J 4294967296.0 /* the same on every processor */
#define CEILING_W 300.0

struct rapl {
  struct igpu_perf_group group; /* of the perf event, if that opened */
  unsigned zone;                /* of powercap, otherwise */
  struct igpu_energy_rules rules;
  struct igpu_energy_meter meter;
};

static int open_event(struct igpu_perf_group *group) {
  char text[64];
  uint64_t config = 0;
  const int length = igpu_file_text(NULL, text, sizeof text,
                                    IGPU_PMU_FOLDER "/power/events/energy-gpu");
  if (length < 0)
    return length;
  if (!igpu_perf_parse_event(text, (size_t)length, "event=", &config))
    return -EBADMSG;
  const int code = igpu_perf_find(group, "power");
  return code < 0 ? code : igpu_perf_add(group, config, IGPU_FD_ESSENTIAL);
}

/* An event whose CPU went offline still reads, but its time stands still. */
static enum igpu_result sample_event(const struct igpu_call *call,
                                     struct igpu_energy_sample *sample) {
  struct rapl *rapl = call->state;
  struct igpu_perf_group *group = &rapl->group;
  const int code = igpu_perf_read(group);
  if (code == -ESTALE ||
      (code == 0 && rapl->meter.started && !group->span_ns)) {
    igpu_fail(call->error, -ESTALE,
              "RAPL's energy-gpu has stopped, as when its CPU goes "
              "offline; it will be opened again");
    return IGPU_REOPEN;
  }
  if (code < 0)
    igpu_fail(call->error, code, "cannot read RAPL's energy-gpu: %m");
  sample->energy_uj =
      (uint64_t)((double)group->events[0].base / PERF_UNITS_PER_J * 1e6);
  sample->time.ns = group->enabled_ns; /* the kernel's, so beyond doubt */
  return igpu_result_of(code);
}

static int read_zone(struct igpu_fd_cache *files, const struct rapl *rapl,
                     const char *file, uint64_t *number) {
  return igpu_file_u64(files, number, POWERCAP "/" FIRST_PACKAGE "%u/%s",
                       rapl->zone, file);
}

static int open_zone(struct rapl *rapl) {
  unsigned zones[8];
  const int count =
      igpu_file_numbered(zones, IGPU_COUNT(zones), FIRST_PACKAGE, POWERCAP);
  for (int i = 0; i < count; i++) {
    char name[64];
    int code = igpu_file_text(NULL, name, sizeof name,
                              POWERCAP "/" FIRST_PACKAGE "%u/name", zones[i]);
    if (code < 0)
      return code;
    if (strcmp(name, "uncore") != 0)
      continue;
    rapl->zone = zones[i];
    uint64_t energy_uj = 0;
    code = read_zone(NULL, rapl, "max_energy_range_uj", &rapl->rules.range_uj);
    return code < 0 ? code : read_zone(NULL, rapl, "energy_uj", &energy_uj);
  }
  return count < 0 ? count : -ENOENT;
}

static enum igpu_result sample_zone(const struct igpu_call *call,
                                    struct igpu_energy_sample *sample) {
  const uint64_t before_ns = igpu_now_ns();
  const int code =
      read_zone(call->files, call->state, "energy_uj", &sample->energy_uj);
  sample->time = igpu_stamp_since(before_ns);
  if (code < 0)
    igpu_fail(call->error, code,
              "cannot read RAPL's zone uncore in " POWERCAP ": %m");
  return code == -ENOENT ? IGPU_REOPEN : igpu_result_of(code);
}

static enum igpu_result sample(const struct igpu_call *call,
                               struct igpu_energy_sample *found) {
  const struct rapl *rapl = call->state;
  return rapl->group.count ? sample_event(call, found)
                           : sample_zone(call, found);
}

static void report(const struct igpu_call *call) {
  const struct igpu_energy_sum *sum = call->lasting;
  *(struct igpu_total *)call->report =
      (struct igpu_total){sum->known, igpu_energy_sum_j(sum)};
}

static enum igpu_result look_at_rapl(const struct igpu_call *call) {
  struct rapl *rapl = call->state;
  struct igpu_energy_sample found = {0};
  if (sample(call, &found) == IGPU_OK &&
      igpu_energy_sum_peek(call->lasting, &rapl->meter, &rapl->rules, found))
    report(call);
  return IGPU_SKIPPED;
}

static enum igpu_result read_rapl(const struct igpu_call *call) {
  struct rapl *rapl = call->state;
  struct igpu_energy_sample found = {0};
  const enum igpu_result result = sample(call, &found);
  if (result != IGPU_OK) {
    igpu_energy_meter_skip(&rapl->meter);
    return result;
  }
  struct igpu_energy_step step =
      igpu_energy_meter_read(&rapl->meter, &rapl->rules, found);
  igpu_energy_sum_add(call->lasting, &step);
  igpu_energy_put(call->sink, IGPU_DEVICE, "gpu", &step);
  report(call);
  return IGPU_OK;
}

static enum igpu_result open_rapl(const struct igpu_call *call) {
  struct rapl *rapl = call->state;
  if (!igpu_is_integrated(&call->gpu->device))
    return igpu_absent(call->error, "RAPL covers only an integrated GPU");
  rapl->rules =
      (struct igpu_energy_rules){.ceiling_w = CEILING_W, .may_rest = true};
  const int perf_code = open_event(&rapl->group);
  const int zone_code = perf_code >= 0 ? 0 : open_zone(rapl);
  if (zone_code == 0) {
    rapl->rules.hidden_wrap_j = (double)rapl->rules.range_uj / 1e6;
    return IGPU_OK;
  }
  const int code = perf_code == -ENOENT ? zone_code : perf_code;
  if (code == -ENOENT)
    return igpu_absent(call->error, "RAPL has no counter for the GPU");
  igpu_fail(call->error, code, "cannot open RAPL's counter for the GPU: %m");
  if (igpu_perf_refused(code))
    igpu_error_append(call->error, "; allow perf events as for the engines, or "
                                   "grant CAP_DAC_READ_SEARCH for " POWERCAP);
  return IGPU_FAILED;
}

static void close_rapl(const struct igpu_call *call) {
  struct rapl *rapl = call->state;
  igpu_energy_sum_bank(call->lasting);
  igpu_perf_close(&rapl->group);
}

const struct igpu_source igpu_rapl_source = {
    .name = "hwmon",
    .gives = "integrated power",
    .report = IGPU_REPORT_ENERGY,
    .state_size = sizeof(struct rapl),
    .lasting_size = sizeof(struct igpu_energy_sum),
    .open = open_rapl,
    .look = look_at_rapl,
    .read = read_rapl,
    .close = close_rapl,
};
