/* The PMU of i915, upstream and out of tree. Its folder lists every event with
 * its config. Events are known by that config, since their names differ between
 * drivers and gain a suffix on a device with several GTs. */
#include "device/pmu.h"
#include "linux/files.h"
#include "linux/privilege.h"

#include <errno.h>
#include <string.h>

#define GT_SHIFT 60
#define FUNCTION_SHIFT 44 /* holds the function's number plus one */

enum { CLASS_SHIFT = 12, INSTANCE_SHIFT = 4 };
enum sample {
  BUSY = 0,
  WAIT = 1,
  SEMA = 2,
  BUSY_TICKS = 8,
  ENGINE_TICKS = 9,
  SAMPLE_MASK = 0xf
};
enum { FIRST_OTHER = 0x100000, TOTAL_TICKS = 0x10000b };

/* The events of frequency are left out. They start a timer of 200 Hz, which
 * reads registers and takes the GT out of RC6. */
static const struct {
  uint64_t config;
  enum igpu_role role;
} others[] = {{0x100002, IGPU_ROLE_INTERRUPTS},
              {0x100003, IGPU_ROLE_IDLE},
              {0x100004, IGPU_ROLE_AWAKE}};

struct listing {
  struct igpu_pmu *pmu;
  uint16_t samples[IGPU_CLASS_COUNT][IGPU_MAX_INSTANCES]; /* 1 << sample */
  int clock;                                              /* the event, or -1 */
};

/* Returns 1 for another GPU that has no PMU of its own name either. */
static int is_rival(void *context, const struct dirent *entry) {
  struct igpu_pmu *pmu = context;
  struct igpu_pci_address address;
  if (!igpu_pci_address_parse(entry->d_name, &address) ||
      strcmp(entry->d_name, pmu->device->address) == 0)
    return 0;
  int code =
      igpu_file_exists(NULL, "/sys/bus/pci/devices/%s/physfn", entry->d_name);
  if (code != 0)
    return IGPU_MIN(code, 0);
  code = igpu_pmu_find_named(pmu, entry->d_name);
  return code == -ENOENT ? 1 : code;
}

/* An integrated GPU's PMU is plain "i915", at whatever address. */
static int find_plain(struct igpu_pmu *pmu) {
  if (strcmp(pmu->device->address, "0000:00:02.0") != 0) {
    const int code = igpu_file_list(is_rival, pmu, "/sys/bus/pci/drivers/i915");
    if (code != 0)
      return code < 0 ? code : -ENOENT;
  }
  return igpu_perf_find(&pmu->group, "i915");
}

static enum igpu_result find(struct igpu_pmu *pmu, struct igpu_error *error) {
  int code = igpu_pmu_find_named(pmu, pmu->device->address);
  if (code == -ENOENT)
    code = find_plain(pmu);
  if (code == -ENOENT)
    return igpu_absent(error,
                       "this GPU has no PMU: i915 has one from Linux 4.16 on, "
                       "but none for a virtual function");
  if (code < 0)
    igpu_fail(error, code, "cannot look up the PMU: %m");
  return igpu_result_of(code);
}

/* The driver lists some events that a given part then refuses. */
static int unless_refused(int code) {
  return code >= 0 || code == -ENODEV || code == -ENOENT ? 0 : code;
}

/* Upstream answers with the first GT's awake time for every GT. */
static bool is_of_use(const struct igpu_device *device, enum igpu_role role,
                      unsigned gt) {
  return role != IGPU_ROLE_AWAKE ||
         (device->has_guc &&
          (gt == 0 || device->driver == &igpu_i915_backport));
}

static int add_other(struct igpu_pmu *pmu, uint64_t config) {
  const struct igpu_device *device = pmu->device;
  for (unsigned gt = 0; gt < device->gt_count; gt++)
    for (size_t i = 0; i < IGPU_COUNT(others); i++)
      if (config ==
              ((uint64_t)device->gts[gt].id << GT_SHIFT | others[i].config) &&
          is_of_use(device, others[i].role, gt))
        return unless_refused(igpu_pmu_add_event(
            pmu, config,
            (struct igpu_meaning){others[i].role, gt, IGPU_ALL_FUNCTIONS}));
  return 0;
}

static int note_event(void *context, const struct dirent *entry) {
  struct listing *listing = context;
  if (strchr(entry->d_name, '.'))
    return 0;
  char text[64];
  const int length =
      igpu_file_text(NULL, text, sizeof text, IGPU_PMU_FOLDER "/%s/events/%s",
                     listing->pmu->group.name, entry->d_name);
  if (length < 0)
    return length == -EOVERFLOW ? 0 : length;
  uint64_t config = 0;
  if (!igpu_perf_parse_event(text, (size_t)length, "config=", &config))
    return 0;

  if (strncmp(entry->d_name, "error-", strlen("error-")) == 0)
    return 0;
  if (config >= FIRST_OTHER)
    return listing->pmu->is_for_waits ? 0 : add_other(listing->pmu, config);
  const uint64_t class = config >> CLASS_SHIFT;
  const uint64_t instance = config >> INSTANCE_SHIFT & 0xff;
  if (class >= IGPU_CLASS_COUNT)
    return 0;
  if (instance >= IGPU_MAX_INSTANCES)
    return -E2BIG;
  listing->samples[class][instance] |= (uint16_t)(1U << (config & SAMPLE_MASK));
  return 0;
}

static bool has(uint16_t samples, enum sample sample) {
  return samples >> sample & 1;
}

/* One clock does for all engines. With newer firmware an engine's own follows
 * the CPU's, while that of the GT stands still whenever the GT rests. */
static int add_clock(struct listing *listing, uint64_t config,
                     uint16_t samples) {
  struct igpu_pmu *pmu = listing->pmu;
  config = has(samples, ENGINE_TICKS) ? config | ENGINE_TICKS : TOTAL_TICKS;
  listing->clock = igpu_pmu_add_event(
      pmu, config,
      (struct igpu_meaning){IGPU_ROLE_CLOCK, 0, IGPU_ALL_FUNCTIONS});
  if (listing->clock < 0 || pmu->function_count == 0)
    return listing->clock;
  return igpu_pmu_add_extra(pmu, IGPU_EXTRA_FUNCTIONS,
                            UINT64_C(2) << FUNCTION_SHIFT | config,
                            (struct igpu_meaning){IGPU_ROLE_GUEST_CLOCK, 0, 1});
}

/* With SR-IOV the out-of-tree driver counts only in ticks. */
static int add_ticks(struct listing *listing, unsigned engine, uint64_t config,
                     uint16_t samples) {
  struct igpu_pmu *pmu = listing->pmu;
  int code = listing->clock < 0 ? add_clock(listing, config, samples) : 0;
  pmu->clocks[engine] = listing->clock;
  if (code >= 0)
    code = igpu_pmu_add_event(
        pmu, config | BUSY_TICKS,
        (struct igpu_meaning){IGPU_ROLE_BUSY, engine, IGPU_ALL_FUNCTIONS});
  for (int f = 0; code >= 0 && f < pmu->function_count; f++)
    code = igpu_pmu_add_extra(pmu, IGPU_EXTRA_FUNCTIONS,
                              (uint64_t)(f + 1) << FUNCTION_SHIFT | config |
                                  BUSY_TICKS,
                              (struct igpu_meaning){IGPU_ROLE_BUSY, engine, f});
  return code;
}

/* These start that timer too. */
static int add_waits(struct igpu_pmu *pmu, unsigned engine, uint64_t config,
                     uint16_t samples) {
  struct igpu_meaning meaning = {IGPU_ROLE_WAIT, engine, IGPU_ALL_FUNCTIONS};
  int code = 0;
  if (has(samples, WAIT))
    code = unless_refused(
        igpu_pmu_add_extra(pmu, IGPU_EXTRA_WAITS, config | WAIT, meaning));
  meaning.role = IGPU_ROLE_SEMA;
  if (code >= 0 && has(samples, SEMA))
    code = unless_refused(
        igpu_pmu_add_extra(pmu, IGPU_EXTRA_WAITS, config | SEMA, meaning));
  return code;
}

/* A build that has functions and no ticks counts only the host's work. */
static int add_engine(struct listing *listing, enum igpu_class class,
                      unsigned instance, int tile) {
  struct igpu_pmu *pmu = listing->pmu;
  const uint16_t samples = listing->samples[class][instance];
  const uint64_t config = class << CLASS_SHIFT | instance << INSTANCE_SHIFT;
  const int index = igpu_pmu_add_engine(pmu, class, tile);
  if (index < 0)
    return index;
  const unsigned engine = (unsigned)index;
  pmu->engines.items[engine].number = instance;
  if (pmu->is_for_waits)
    return add_waits(pmu, engine, config, samples);
  if (has(samples, BUSY_TICKS) && (pmu->function_count || !has(samples, BUSY)))
    return add_ticks(listing, engine, config, samples);
  if (pmu->function_count)
    return -ENOTSUP;
  return igpu_pmu_add_event(
      pmu, config | BUSY,
      (struct igpu_meaning){IGPU_ROLE_BUSY, engine, IGPU_ALL_FUNCTIONS});
}

/* Nothing names an engine's tile, but instances are numbered tile by tile. */
static int add_class(struct listing *listing, enum igpu_class class) {
  const unsigned tiles = listing->pmu->device->tile_count;
  unsigned instances[IGPU_MAX_INSTANCES], count = 0;
  for (unsigned i = 0; i < IGPU_MAX_INSTANCES; i++)
    if (has(listing->samples[class][i], BUSY) ||
        has(listing->samples[class][i], BUSY_TICKS))
      instances[count++] = i;
  int code = 0;
  for (unsigned i = 0; code >= 0 && i < count; i++)
    code = add_engine(listing, class, instances[i],
                      count % tiles ? IGPU_UNKNOWN_TILE
                                    : (int)(i * tiles / count));
  return code;
}

/* Before Linux 6.16 an unbind frees memory that open events still use. No probe
 * can tell, so this goes by the version. */
static bool can_crash(const struct igpu_device *device) {
  return device->driver != &igpu_i915 || !igpu_kernel_is_at_least(6, 16);
}

/* On Linux 6.1, reading a lagging busy time while the GT rests can add that
 * rest to it for good. So on older kernels the engines can be read apart. */
static int start(struct igpu_pmu *pmu) {
  struct listing listing = {.pmu = pmu, .clock = -1};
  pmu->clock_lags = true;
  pmu->busy_lags = pmu->device->has_guc;
  int code = igpu_file_list(note_event, &listing, IGPU_PMU_FOLDER "/%s/events",
                            pmu->group.name);
  if (pmu->busy_lags && can_crash(pmu->device))
    pmu->group.split = pmu->group.count;
  for (enum igpu_class c = 0; code >= 0 && c < IGPU_CLASS_COUNT; c++)
    code = add_class(&listing, c);
  return code;
}

const struct igpu_pmu_ops igpu_i915_pmu = {
    .has_waits = true, .find = find, .start = start, .can_crash = can_crash};
