/* Power and energy of an integrated GPU, from the processor's RAPL counter: the
 * perf event power/energy-gpu, or else the powercap zone "uncore", which only
 * root may read. Neither wakes the GPU. On some processors it never moves. */
#include "sources/sources.h"

#include "device/files.h"
#include "sources/sensors/energy.h"
#include "sources/sensors/integrated.h"

#include "core/text.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PMU "/sys/bus/event_source/devices/power"
#define POWERCAP "/sys/class/powercap"
#define FIRST_PACKAGE "intel-rapl:0:"
#define PERF_UNITS_PER_J 4294967296.0 /* the same on every processor */
#define CEILING_W 300.0

struct rapl {
  struct igpu_gpu *gpu;
  int fd;        /* of the perf event, or -1 */
  unsigned zone; /* of powercap, otherwise */
  struct igpu_energy_rules rules;
  struct igpu_meter meter;
};

/* The first number of a file that starts with `prefix`. */
static int read_pmu_file(const char *file, const char *prefix, unsigned base,
                         uint64_t *number) {
  char text[256];
  const int length = igpu_file_text(text, sizeof text, PMU "/%s", file);
  if (length < 0)
    return length;
  const size_t skip = strlen(prefix);
  return strncmp(text, prefix, skip) == 0 &&
                 igpu_text_number(text + skip, (size_t)length - skip, base,
                                  number)
             ? 0
             : -EBADMSG;
}

static int open_event(void) {
  uint64_t config = 0, type = 0, cpu = 0;
  int code = read_pmu_file("events/energy-gpu", "event=", 16, &config);
  if (code == 0)
    code = read_pmu_file("type", "", 10, &type);
  if (code == 0)
    code = read_pmu_file("cpumask", "", 10, &cpu);
  if (code < 0)
    return code;
  struct perf_event_attr attr = {.type = (uint32_t)type,
                                 .size = sizeof attr,
                                 .config = config,
                                 .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED};
  const long fd = syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1,
                          PERF_FLAG_FD_CLOEXEC);
  return fd < 0 ? -errno : (int)fd;
}

/* An event whose CPU went offline still reads, but its time stands still. */
static int sample_event(const struct rapl *rapl,
                        struct igpu_energy_sample *sample,
                        struct igpu_error *error) {
  uint64_t words[2] = {0};
  const ssize_t length = read(rapl->fd, words, sizeof words);
  if (length < 0)
    return igpu_fail(error, -errno, "cannot read RAPL's energy-gpu: %m");
  if (length != sizeof words ||
      (rapl->meter.started && words[1] <= rapl->meter.last.time_ns))
    return igpu_fail(error, -ESTALE,
                     "RAPL's energy-gpu has stopped, as when its CPU goes "
                     "offline; it will be opened again");
  sample->energy_uj = (uint64_t)((double)words[0] / PERF_UNITS_PER_J * 1e6);
  sample->time_ns = words[1];
  return 0;
}

static int read_zone(const struct rapl *rapl, const char *file,
                     uint64_t *number) {
  return igpu_file_u64(number, POWERCAP "/" FIRST_PACKAGE "%u/%s", rapl->zone,
                       file);
}

static int open_zone(struct rapl *rapl) {
  unsigned zones[8];
  const int count =
      igpu_file_numbered(zones, IGPU_COUNT(zones), FIRST_PACKAGE, POWERCAP);
  for (int i = 0; i < count; i++) {
    char name[64];
    int code = igpu_file_text(name, sizeof name,
                              POWERCAP "/" FIRST_PACKAGE "%u/name", zones[i]);
    if (code < 0)
      return code;
    if (strcmp(name, "uncore") != 0)
      continue;
    rapl->zone = zones[i];
    uint64_t energy_uj = 0;
    code = read_zone(rapl, "max_energy_range_uj", &rapl->rules.range_uj);
    return code < 0 ? code : read_zone(rapl, "energy_uj", &energy_uj);
  }
  return count < 0 ? count : -ENOENT;
}

static int sample_zone(const struct rapl *rapl,
                       struct igpu_energy_sample *sample,
                       struct igpu_error *error) {
  const int code = read_zone(rapl, "energy_uj", &sample->energy_uj);
  sample->time_ns = igpu_now_ns();
  if (code == 0)
    return 0;
  igpu_fail(error, code, "cannot read RAPL's zone uncore in " POWERCAP ": %m");
  return code == -ENOENT ? -ESTALE : code;
}

static int read_rapl(void *state, struct igpu_error *error) {
  struct rapl *rapl = state;
  struct igpu_energy_sample sample = {0};
  const int code = rapl->fd >= 0 ? sample_event(rapl, &sample, error)
                                 : sample_zone(rapl, &sample, error);
  if (code < 0) {
    igpu_meter_skip(&rapl->meter);
    return code;
  }
  const struct igpu_energy_step step =
      igpu_meter_read(&rapl->meter, &rapl->rules, sample);
  igpu_energy_put(rapl->gpu->sink, IGPU_DEVICE, "gpu", &step);
  return 0;
}

static int open_counter(struct rapl *rapl, struct igpu_error *error) {
  const int fd = open_event();
  rapl->fd = IGPU_MAX(fd, -1);
  const int zone_code = fd >= 0 ? 0 : open_zone(rapl);
  if (zone_code == 0) {
    rapl->rules.hidden_wrap_j = (double)rapl->rules.range_uj / 1e6;
    return 0;
  }
  const int code = fd == -ENOENT ? zone_code : fd;
  if (code == -ENOENT)
    return igpu_fail(error, -ENOTSUP, "RAPL has no counter for the GPU");
  igpu_fail(error, code, "cannot open RAPL's counter for the GPU: %m");
  if (code == -EACCES || code == -EPERM)
    igpu_error_append(error, "; allow perf events as for the engines, or "
                             "grant CAP_DAC_READ_SEARCH for " POWERCAP);
  return code;
}

static void close_rapl(void *state) {
  struct rapl *rapl = state;
  if (rapl->fd >= 0)
    close(rapl->fd);
  free(rapl);
}

static int open_rapl(struct igpu_gpu *gpu, void *shared, void **state,
                     struct igpu_error *error) {
  (void)shared;
  if (!igpu_is_integrated(&gpu->device))
    return igpu_fail(error, -ENOTSUP, "RAPL covers only an integrated GPU");
  struct rapl *rapl = malloc(sizeof *rapl);
  if (!rapl)
    return igpu_out_of_memory(error);
  *rapl = (struct rapl){.gpu = gpu,
                        .rules = {.ceiling_w = CEILING_W, .may_rest = true}};
  const int code = open_counter(rapl, error);
  if (code < 0)
    close_rapl(rapl);
  else
    *state = rapl;
  return code;
}

const struct igpu_source igpu_rapl_source = {.name = "hwmon",
                                             .gives = "integrated power",
                                             .open = open_rapl,
                                             .read = read_rapl,
                                             .close = close_rapl};
