#include "sources/sources.h"

#include <errno.h>

static int open_rapl(struct igpu_gpu *gpu, void *shared, void **state,
                     struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_rapl_source = {
    .name = "hwmon", .gives = "integrated power", .open = open_rapl};
