#include "sources/clients/fallback.h"

#include "device/files.h"

#include <errno.h>

#define LONGEST_TRUST_NS (300 * IGPU_NS_PER_S)

/* The load of the busiest class as the PMU has it, or -1 if it gave none. */
static double pmu_load(struct igpu_sink *sink) {
  double highest = -1, busy = 0;
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++)
    if (igpu_sink_get(sink, IGPU_DEVICE, IGPU_SERIES_BUSY, igpu_class_names[i],
                      &busy))
      highest = IGPU_MAX(highest, busy);
  return highest;
}

/* If xe's total ticks stand still as well, there is not even a 0. One such read
 * is normal when the events have just been opened. */
static bool pmu_shows_nothing(const struct igpu_fallback *fallback,
                              const struct igpu_gpu *gpu) {
  return fallback->silent_reads > 1 ||
         (gpu->activity.pmu == IGPU_PMU_MEASURED && pmu_load(gpu->sink) <= 0);
}

/* xe's events are closed after they show nothing, which settles no doubt. */
static bool pmu_is_suspect(const struct igpu_fallback *fallback,
                           const struct igpu_gpu *gpu) {
  return pmu_shows_nothing(fallback, gpu) ||
         (fallback->in_doubt && gpu->activity.pmu == IGPU_PMU_RESTING);
}

static bool was_asleep(const struct igpu_gpu *gpu) {
  bool in_rc6 = true;
  for (size_t i = 0; in_rc6 && i < gpu->device.gt_count; i++) {
    double idle = 0;
    igpu_sink_get(gpu->sink, IGPU_DEVICE, IGPU_SERIES_IDLE,
                  igpu_gt_name(&gpu->device.gts[i]), &idle);
    in_rc6 = idle >= 100 * (1 - IGPU_IDLE_SHARE);
  }
  return in_rc6 || gpu->activity.slept_through || gpu->activity.stayed_in_c6;
}

/* A PMU that shows nothing is doubted only if the GPU was awake for it, and
 * less often each time that the clients bear it out. */
bool igpu_fallback_wanted(struct igpu_fallback *fallback,
                          const struct igpu_gpu *gpu) {
  const struct igpu_activity *activity = &gpu->activity;
  fallback->pmu_counted |= fallback->pmu_counts;
  fallback->pmu_counts = activity->pmu == IGPU_PMU_MEASURED;
  const bool silent = activity->pmu == IGPU_PMU_RESTING && !activity->slept &&
                      pmu_load(gpu->sink) < 0;
  fallback->silent_reads = silent ? fallback->silent_reads + 1 : 0;
  if (!pmu_is_suspect(fallback, gpu)) {
    fallback->pmu_stands_still = fallback->in_doubt = false;
    fallback->doubt = (struct igpu_backoff){0};
    if (activity->pmu == IGPU_PMU_MEASURED)
      igpu_complain(&fallback->complaint, gpu->sink, "engine load", NULL);
    return activity->pmu == IGPU_PMU_UNUSABLE;
  }
  fallback->in_doubt |=
      (!was_asleep(gpu) && igpu_backoff_due(&fallback->doubt, igpu_now_ns()));
  return fallback->in_doubt;
}

static bool shows_work(const struct igpu_usage *sum,
                       const struct igpu_activity *activity) {
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++)
    if (sum->share[i] * IGPU_MAX(activity->engine_counts[i], 1) >
        IGPU_IDLE_SHARE)
      return true;
  return false;
}

static void withdraw_pmu(struct igpu_sink *sink) {
  static const enum igpu_series wrong[] = {
      IGPU_SERIES_BUSY,   IGPU_SERIES_BUSIEST,     IGPU_SERIES_BUSY_TOTAL,
      IGPU_SERIES_ENGINE, IGPU_SERIES_ENGINE_WAIT, IGPU_SERIES_ENGINE_SEMA};
  for (enum igpu_scope scope = 0; scope < IGPU_SCOPE_FIRST_CLIENT; scope++)
    for (size_t i = 0; i < IGPU_COUNT(wrong); i++)
      igpu_sink_withdraw(sink, scope, wrong[i]);
}

static void put_sum(struct igpu_fallback *fallback, struct igpu_sink *sink,
                    const struct igpu_census_result *census, unsigned classes) {
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++) {
    if (!(classes & (1U << i)))
      continue;
    if (!(census->sum.unsure_classes & (1U << i)))
      igpu_sink_put(sink, IGPU_DEVICE, IGPU_SERIES_BUSY, igpu_class_names[i],
                    100 * census->sum.share[i]);
    double *work = &fallback->uncounted_work[i];
    *work += census->sum.work[i];
    if (*work > 0 && census->work_per_s == 0)
      continue;
    igpu_sink_add(sink, IGPU_DEVICE, IGPU_SERIES_BUSY_TOTAL,
                  igpu_class_names[i],
                  *work > 0 ? *work / census->work_per_s : 0);
    *work = 0;
  }
}

static bool may_have_guests(const struct igpu_device *device) {
  uint64_t functions = 0;
  const int code =
      igpu_file_u64(&functions, "%s/sriov_numvfs", device->pci_path);
  return code < 0 ? code != -ENOENT : functions > 0;
}

void igpu_fallback_offer(struct igpu_fallback *fallback, struct igpu_gpu *gpu,
                         const struct igpu_census_result *census,
                         unsigned classes, bool whole) {
  struct igpu_activity *activity = &gpu->activity;
  const bool unexplained =
      census->clients == 0 && activity->load == IGPU_LOAD_BUSY;
  const bool working = shows_work(&census->sum, activity);
  const bool overlaps_pmu = fallback->pmu_counted;
  fallback->pmu_counts = fallback->pmu_counted = false;
  if (working)
    igpu_activity_note_load(activity, true);
  if (!census->has_interval)
    return;

  const char *fault = NULL;
  if (pmu_is_suspect(fallback, gpu)) {
    fallback->pmu_stands_still |= pmu_shows_nothing(fallback, gpu);
    fallback->pmu_stands_still &= working;
    fallback->in_doubt = working;
    if (!working) {
      igpu_backoff_failed(&fallback->doubt, igpu_now_ns(), gpu->interval_ns,
                          LONGEST_TRUST_NS);
      return;
    }
    withdraw_pmu(gpu->sink);
    if (fallback->pmu_stands_still)
      fault =
          "the PMU stands still while clients work, so the sum of the clients "
          "stands in for it; rebinding the driver may revive it";
  } else if (activity->pmu != IGPU_PMU_UNUSABLE) {
    return;
  }

  if (may_have_guests(&gpu->device))
    fault = "it is unknown without a working PMU, since the clients of SR-IOV "
            "guests cannot be seen from the host";
  else if (census->uncounted)
    fault =
        "it is unknown without a working PMU, since the driver keeps no busy "
        "time for clients: that needs Linux 6.5 with i915 or 6.11 with xe, "
        "and no virtual function of xe has it";
  else if (whole && !unexplained && !overlaps_pmu)
    put_sum(fallback, gpu->sink, census, classes);
  if (fault || working)
    igpu_complain(&fallback->complaint, gpu->sink, "engine load", fault);
}
