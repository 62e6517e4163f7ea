#include "sources/sources.h"

#include <errno.h>

static int open_sleep(struct igpu_gpu *gpu, void *shared, void **state,
                      struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_sleep_source = {
    .name = "sysfs", .gives = "runtime suspend", .open = open_sleep};
