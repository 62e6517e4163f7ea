#include "sources/sources.h"

#include <errno.h>

static int open_pmu(struct igpu_gpu *gpu, void *shared, void **state,
                    struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_pmu_source = {
    .name = "pmu", .gives = "engine load", .open = open_pmu};
