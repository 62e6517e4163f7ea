/* The PMU of xe. Only its engine events are used: while they are open their GT
 * stays out of C6, and its clock events are single samples, as those of sysfs
 * are. */
#include "device/pmu.h"
#include "linux/files.h"
#include "linux/privilege.h"

#include <errno.h>

enum event { ACTIVE_TICKS = 0x02, TOTAL_TICKS = 0x03 };
enum { INSTANCE_SHIFT = 12, CLASS_SHIFT = 20, FUNCTION_SHIFT = 44 };
enum { GT_SHIFT = 60 };

static enum igpu_result find(struct igpu_pmu *pmu, struct igpu_error *error) {
  int code = igpu_pmu_find_named(pmu, pmu->device->address);
  if (code == -ENOENT)
    return igpu_absent(
        error, "this GPU has no PMU: xe has one from Linux 6.15 on, but "
               "none for a virtual function");
  if (code == 0)
    code =
        igpu_file_exists(NULL, IGPU_PMU_FOLDER "/%s/events/engine-active-ticks",
                         pmu->group.name);
  if (code == 0)
    return igpu_absent(error,
                       "the PMU has no engine events: they need GuC firmware "
                       "with interface 1.14.1 or later; update linux-firmware");
  if (code < 0)
    igpu_fail(error, code, "cannot look up the PMU: %m");
  return igpu_result_of(code);
}

static int add(struct igpu_pmu *pmu, uint64_t config, enum igpu_role role,
               unsigned engine, int function) {
  config |= (uint64_t)IGPU_MAX(function, 0) << FUNCTION_SHIFT;
  config |= role == IGPU_ROLE_BUSY ? ACTIVE_TICKS : TOTAL_TICKS;
  return igpu_pmu_add_event(pmu, config,
                            (struct igpu_meaning){role, engine, function});
}

/* With guests, function 0 is the host alone and nothing counts the whole. One
 * engine's allotments tell the time for all, which saves descriptors. */
static int add_functions(struct igpu_pmu *pmu, uint64_t config,
                         unsigned engine) {
  int code = 0;
  for (int f = 1; code >= 0 && f < pmu->function_count; f++)
    code = add(pmu, config, IGPU_ROLE_BUSY, engine, f);
  for (int f = 0; code >= 0 && engine == 0 && f < pmu->function_count; f++)
    code = add(pmu, config, IGPU_ROLE_ALLOTMENT, engine, f);
  return code;
}

/* Returns 1 if the engine exists, and 0 if not. Only the PMU and the render
 * node know, and the node may be closed to us. */
static int add_engine(struct igpu_pmu *pmu, unsigned index,
                      enum igpu_class class, uint64_t instance) {
  const struct igpu_gt *gt = &pmu->device->gts[index];
  const bool is_counted = pmu->gts & 1U << index;
  const uint64_t config = (uint64_t)gt->id << GT_SHIFT |
                          (uint64_t) class << CLASS_SHIFT |
                          instance << INSTANCE_SHIFT;
  const unsigned engine = pmu->engines.count;
  int code = is_counted ? add(pmu, config, IGPU_ROLE_BUSY, engine,
                              pmu->function_count ? 0 : IGPU_ALL_FUNCTIONS)
                        : igpu_perf_try(&pmu->group, config | ACTIVE_TICKS);
  if (code < 0)
    return code == -ENOENT ? 0 : code;
  if ((code = igpu_pmu_add_engine(pmu, class, (int)gt->tile)) < 0)
    return code;
  if (is_counted && pmu->function_count)
    code = add_functions(pmu, config, engine);
  else if (is_counted)
    code = pmu->clocks[engine] =
        add(pmu, config, IGPU_ROLE_CLOCK, engine, IGPU_ALL_FUNCTIONS);
  return code < 0 ? code : 1;
}

static int add_gt(struct igpu_pmu *pmu, unsigned gt) {
  int code = 0;
  for (enum igpu_class c = 0; code == 0 && c < IGPU_CLASS_COUNT; c++) {
    uint64_t instance = 0;
    do
      code = add_engine(pmu, gt, c, instance++);
    while (code > 0);
  }
  return code;
}

/* ccs_mode sets the number of compute engines, on parts that have a choice.
 * Returns it, 0 without a choice, or a negative errno. */
static int read_ccs_mode(struct igpu_fd_cache *cache,
                         const struct igpu_device *device, unsigned gt) {
  if (device->gts[gt].is_media)
    return 0;
  char folder[IGPU_PATH_SIZE];
  device->driver->gt_folder(device, gt, folder);
  uint64_t mode = 0;
  const int code = igpu_file_u64(cache, &mode, "%s/ccs_mode", folder);
  return code < 0 && code != -ENOENT ? code : (unsigned char)mode;
}

/* Lowering ccs_mode under the events of an engine that goes crashes the kernel.
 * So can a change of sriov_numvfs, and before Linux 6.16 an unbind. */
static bool can_crash(const struct igpu_device *device) {
  bool can = !igpu_kernel_is_at_least(6, 16) ||
             igpu_file_exists(NULL, "%s/sriov_numvfs", device->pci_path) != 0;
  for (unsigned gt = 0; !can && gt < device->gt_count; gt++) {
    const int mode = read_ccs_mode(NULL, device, gt);
    can = mode < 0 || mode > 1;
  }
  return can;
}

static int start(struct igpu_pmu *pmu) {
  const struct igpu_device *device = pmu->device;
  int code = 0;
  if (pmu->function_count &&
      (code = igpu_file_exists(NULL, IGPU_PMU_FOLDER "/%s/format/function",
                               pmu->group.name)) == 0)
    return -ENOTSUP;
  for (unsigned gt = 0; code >= 0 && gt < device->gt_count; gt++)
    code = add_gt(pmu, gt);
  return code;
}

static int digest_ccs_modes(struct igpu_fd_cache *cache,
                            const struct igpu_device *device,
                            uint32_t *digest) {
  for (unsigned gt = 0; gt < device->gt_count; gt++) {
    const int mode = read_ccs_mode(cache, device, gt);
    if (mode < 0)
      return mode;
    *digest = igpu_hash_byte(*digest, (unsigned char)mode);
  }
  return 0;
}

const struct igpu_pmu_ops igpu_xe_pmu = {.holds_awake = true,
                                         .find = find,
                                         .start = start,
                                         .can_crash = can_crash,
                                         .digest = digest_ccs_modes};
