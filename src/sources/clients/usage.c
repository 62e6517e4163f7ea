#include "sources/clients/usage.h"

#include "model/load.h"

/* Times and counters are not taken at one instant. */
#define TOLERANCE 0.1

void igpu_usage_add(struct igpu_usage *sum, const struct igpu_usage *usage) {
  sum->classes |= usage->classes;
  sum->regions |= usage->regions;
  sum->unsure_classes |= usage->unsure_classes;
  sum->unsure_regions |= usage->unsure_regions;
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++) {
    sum->share[i] += usage->share[i];
    sum->work[i] += usage->work[i];
  }
  for (size_t i = 0; i < IGPU_REGION_COUNT; i++)
    sum->resident_bytes[i] += usage->resident_bytes[i];
}

static bool clock_ran(const struct igpu_timeline *timeline,
                      const struct igpu_meter_class *before, uint64_t clock) {
  return !timeline->was_suspended && before->read.ns > 0 &&
         before->read_number + 1 == timeline->read_number &&
         clock > before->clock;
}

void igpu_timeline_calibrate(struct igpu_timeline *timeline,
                             const struct igpu_fdinfo *info,
                             struct igpu_stamp read) {
  struct igpu_meter_class *before = &timeline->clock;
  if (!info->in_ticks)
    timeline->work_per_s = (double)IGPU_NS_PER_S;
  if (!info->in_ticks || !info->classes ||
      before->read_number == timeline->read_number)
    return;
  const uint64_t clock = info->by_class[__builtin_ctz(info->classes)].clock;
  if (clock_ran(timeline, before, clock) &&
      igpu_stamps_are_sure(before->read, read))
    timeline->work_per_s = (double)(clock - before->clock) /
                           igpu_seconds(read.ns - before->read.ns);
  *before = (struct igpu_meter_class){
      .clock = clock, .read = read, .read_number = timeline->read_number};
}

/* The work that one engine can do between two times; 0 if that is unknown. */
static double capacity(const struct igpu_timeline *timeline, uint64_t from_ns,
                       uint64_t to_ns) {
  return to_ns > from_ns ? timeline->work_per_s * igpu_seconds(to_ns - from_ns)
                         : 0;
}

/* The same between two reads, unless their times are in doubt. */
static double sure_capacity(const struct igpu_timeline *timeline,
                            struct igpu_stamp from, struct igpu_stamp to) {
  return igpu_stamps_are_sure(from, to) ? capacity(timeline, from.ns, to.ns)
                                        : 0;
}

/* The next two set `work`, and return the share, or -1 if it is unknown. */
static double since_last_read(const struct igpu_meter_class *before,
                              const struct igpu_timeline *timeline,
                              const struct igpu_fdinfo_class *now,
                              bool in_ticks, struct igpu_stamp read,
                              double *work) {
  *work =
      now->busy > before->highest ? (double)(now->busy - before->highest) : 0;
  if (in_ticks && now->clock == before->clock && !timeline->was_suspended)
    return -1;
  const double most = in_ticks && clock_ran(timeline, before, now->clock)
                          ? (double)(now->clock - before->clock)
                          : sure_capacity(timeline, before->read, read);
  if (most <= 0)
    return *work > 0 ? -1 : 0;
  /* Work since an earlier read than the last may belong to any interval. */
  const double share = *work / most / (double)now->engines;
  return before->read.ns < timeline->previous_ns && share > IGPU_IDLE_SHARE
             ? -1
             : share;
}

static double since_birth(const struct igpu_timeline *timeline,
                          const struct igpu_fdinfo_class *now,
                          struct igpu_stamp read, uint64_t absent_ns,
                          double *work) {
  if (timeline->previous_ns == 0)
    return -1;
  if (now->busy == 0)
    return 0;
  const uint64_t slack_ns =
      (uint64_t)(TOLERANCE *
                 (double)(timeline->now_ns - timeline->previous_ns));
  const double per_engine = (double)now->busy / (double)now->engines;
  /* More than its age allows: it was handed over by a process out of sight. */
  const bool too_much =
      timeline->work_per_s > 0 &&
      per_engine >
          capacity(timeline, absent_ns, read.ns + read.doubt_ns + slack_ns);
  if (absent_ns + slack_ns < timeline->first_ns || too_much)
    return -1;
  *work = (double)now->busy;
  const double most = sure_capacity(
      timeline, (struct igpu_stamp){.ns = timeline->previous_ns}, read);
  return absent_ns + slack_ns >= timeline->previous_ns && most > 0
             ? per_engine / most
             : -1;
}

void igpu_meter_read(struct igpu_meter *meter,
                     const struct igpu_timeline *timeline,
                     const struct igpu_fdinfo *info, struct igpu_stamp read,
                     uint64_t absent_ns, struct igpu_usage *usage) {
  *usage = (struct igpu_usage){.classes = info->classes,
                               .regions = info->regions,
                               .unsure_classes = ~info->classes,
                               .unsure_regions = ~info->regions};
  for (size_t i = 0; i < IGPU_REGION_COUNT; i++)
    usage->resident_bytes[i] = (double)info->resident_bytes[i];

  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++) {
    const unsigned bit = 1U << i;
    if (!(info->classes & bit))
      continue;
    const struct igpu_fdinfo_class *now = &info->by_class[i];
    struct igpu_meter_class *before = &meter->by_class[i];
    const double share =
        meter->classes & bit
            ? since_last_read(before, timeline, now, info->in_ticks, read,
                              &usage->work[i])
            : since_birth(timeline, now, read, absent_ns, &usage->work[i]);
    if (share < 0)
      usage->unsure_classes |= bit;
    else
      usage->share[i] = share;
    *before =
        (struct igpu_meter_class){IGPU_MAX(before->highest, now->busy),
                                  now->clock, read, timeline->read_number};
    meter->classes |= bit;
  }
}

/* Its clock is from before the suspend, so no rate is taken from that. */
void igpu_meter_recall(struct igpu_meter *meter, struct igpu_timeline timeline,
                       const struct igpu_fdinfo *info, uint64_t absent_ns,
                       struct igpu_usage *usage) {
  timeline.was_suspended = true;
  timeline.read_number = 0;
  igpu_meter_read(meter, &timeline, info,
                  (struct igpu_stamp){.ns = timeline.now_ns}, absent_ns, usage);
}

void igpu_meter_skip(struct igpu_meter *meter,
                     const struct igpu_timeline *timeline,
                     unsigned idle_classes, struct igpu_usage *usage) {
  *usage = (struct igpu_usage){.classes = meter->classes | idle_classes,
                               .unsure_classes = ~idle_classes,
                               .unsure_regions = ~0U};
  for (size_t i = 0; i < IGPU_CLASS_COUNT; i++)
    if (meter->classes & idle_classes & (1U << i))
      meter->by_class[i].read.ns += timeline->now_ns - timeline->previous_ns;
}
