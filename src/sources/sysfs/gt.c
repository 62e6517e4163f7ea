#include "sources/sources.h"

#include <errno.h>

static int open_gt(struct igpu_gpu *gpu, void *shared, void **state,
                   struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_gt_source = {
    .name = "sysfs", .gives = "clocks and throttling", .open = open_gt};
