#include "sources/sources.h"

#include <errno.h>

static int open_hwmon(struct igpu_gpu *gpu, void *shared, void **state,
                      struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_hwmon_source = {
    .name = "hwmon", .gives = "power and sensors", .open = open_hwmon};
