#include "sources/sources.h"

#include <errno.h>

static int open_health(struct igpu_gpu *gpu, void *shared, void **state,
                       struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_health_source = {
    .name = "sysfs", .gives = "faults", .open = open_health};
