#include "device/pmu.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { ALL_EXTRAS = (1U << IGPU_EXTRA_COUNT) - 1 };

int igpu_pmu_find_named(struct igpu_pmu *pmu, const char *address) {
  char name[sizeof pmu->group.name];
  snprintf(name, sizeof name, "%s_%s", pmu->device->driver->name, address);
  for (char *colon = name; (colon = strchr(colon, ':'));)
    *colon = '_';
  return igpu_perf_find(&pmu->group, name);
}

int igpu_pmu_add_engine(struct igpu_pmu *pmu, enum igpu_class class, int tile) {
  const int index = igpu_engines_add(&pmu->engines, class, tile);
  if (index >= 0)
    pmu->clocks[index] = IGPU_WALL_CLOCK;
  return index;
}

/* `extras` is the mask of those that must give way if there is no room. */
static int add(struct igpu_pmu *pmu, uint64_t config,
               struct igpu_meaning meaning, enum igpu_fd_use use,
               unsigned extras) {
  const int index = igpu_perf_add(&pmu->group, config, use);
  if (index >= 0)
    pmu->meanings[pmu->event_count++] = meaning;
  else if (index == -EMFILE || index == -E2BIG)
    pmu->barred |= extras;
  return index;
}

/* A group that is full has been filled by the functions, if by any extras. */
int igpu_pmu_add_event(struct igpu_pmu *pmu, uint64_t config,
                       struct igpu_meaning meaning) {
  const bool is_full = pmu->event_count == IGPU_MAX_EVENTS;
  return add(pmu, config, meaning, IGPU_FD_ESSENTIAL,
             is_full ? 1U << IGPU_EXTRA_FUNCTIONS : ALL_EXTRAS);
}

int igpu_pmu_add_extra(struct igpu_pmu *pmu, enum igpu_extra kind,
                       uint64_t config, struct igpu_meaning meaning) {
  pmu->extras |= 1U << kind;
  if (pmu->barred & 1U << kind) {
    pmu->left_out |= 1U << kind;
    return 0;
  }
  const int index = add(pmu, config, meaning, IGPU_FD_OPTIONAL, 1U << kind);
  return IGPU_MIN(index, 0);
}

static int try_start(struct igpu_pmu *pmu) {
  pmu->engines.count = pmu->extras = pmu->left_out = 0;
  pmu->event_count = 0;
  int code = pmu->device->driver->pmu->start(pmu);
  if (code >= 0 && pmu->engines.count == 0)
    code = -ENOTSUP;
  if (code >= 0 && pmu->group.count > 0)
    code = igpu_perf_read(&pmu->group);
  if (code < 0) {
    igpu_perf_close(&pmu->group);
    pmu->engines.count = 0;
    pmu->event_count = 0;
  }
  return IGPU_MIN(code, 0);
}

int igpu_pmu_start(struct igpu_pmu *pmu) {
  pmu->group.check_ids = pmu->device->driver->revokes_events;
  pmu->barred = igpu_fds_are_short() ? ALL_EXTRAS : 0;
  for (;;) {
    const unsigned barred = pmu->barred;
    const int code = try_start(pmu);
    if (pmu->barred == barred)
      return code;
  }
}
