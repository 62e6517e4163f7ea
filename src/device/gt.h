/* Where sysfs keeps the files of a GPU's GTs. A `gt` is an index into the
 * device's list. */
#ifndef IGPU_DEVICE_GT_H
#define IGPU_DEVICE_GT_H

#include "device/driver.h"

static inline unsigned igpu_all_gts(const struct igpu_device *device) {
  return (1U << device->gt_count) - 1;
}

struct igpu_gt_files {
  const struct igpu_gt_layout *layout;
  char folders[IGPU_MAX_GTS][IGPU_PATH_SIZE];
};

/* Does not wake the GPU. */
enum igpu_result igpu_gt_files_find(struct igpu_gt_files *files,
                                    const struct igpu_device *device,
                                    struct igpu_error *error);

/* Sets `*number`, or leaves it and returns 0 if the file is missing or is not
 * to be had just now. Returns 1 for a number. */
int igpu_gt_read(struct igpu_fd_cache *cache, const struct igpu_gt_files *files,
                 unsigned gt, const char *name, uint64_t *number,
                 struct igpu_error *error);

/* NaN where not known. */
struct igpu_gt_values {
  double of[IGPU_MAX_GTS];
};

struct igpu_gt_values igpu_gt_values_all(double value);

/* NaN for what no GPU runs at: an unpowered register reads as all ones. */
double igpu_clock_hz(double mhz);

#endif
