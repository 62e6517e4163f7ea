/* From the busy shares of engines to the load of their classes. A share is from
 * 0 to 1, or NaN if it is not known. */
#ifndef IGPU_MODEL_LOAD_H
#define IGPU_MODEL_LOAD_H

#include "device/driver.h"

/* A GPU whose busiest engine stays within this share of the time is idle. */
#define IGPU_IDLE_SHARE 0.005

/* The share of an interval in which work may have gone unseen, if the interval
 * is still to have a load. */
#define IGPU_MOST_UNSEEN 0.027

/* The share of an interval in which work may be assumed to go on as before. */
#define IGPU_MOST_ASSUMED 0.105

/* The time between looks for each client, whose reading takes a hundredth of
 * it.
 */
#define IGPU_GAP_PER_CLIENT_S 0.005

enum igpu_load { IGPU_LOAD_UNKNOWN, IGPU_LOAD_IDLE, IGPU_LOAD_BUSY };

struct igpu_class_load {
  unsigned engines; /* 0 if the class has none, or a share is not known */
  double sum, most; /* of their shares */
};

enum { IGPU_ANY_TILE = -2 };

/* `shares` has one for each engine. */
void igpu_class_loads(const struct igpu_engines *engines, int tile,
                      const double *shares,
                      struct igpu_class_load loads[IGPU_CLASS_COUNT]);

/* i915 lists four compute engines for a tile of Max or Flex. One, two or all of
 * them share its vector engines, as the running programs have asked. Returns
 * the fewest that `busy` of them can be among. */
static inline double igpu_engines_switched_on(double busy, double listed) {
  double on = 1;
  while (on < busy && on < listed)
    on *= 2;
  return IGPU_MIN(on, listed);
}

/* Our own reads take a GT out of C6 for moments, and must not pass for work. */
#define IGPU_OWN_READS_S 0.025

/* Whether a GT did no work that was out of C6 for `awake_s` of `span_s`. */
static inline bool igpu_gt_rested(double awake_s, double span_s) {
  return awake_s <= IGPU_IDLE_SHARE * span_s + IGPU_OWN_READS_S;
}

/* Graphics and media GTs have their own classes, and rest apart. */
static inline bool igpu_class_is_on(const struct igpu_device *device,
                                    enum igpu_class class, unsigned gt) {
  const bool is_media =
      class == IGPU_CLASS_VIDEO || class == IGPU_CLASS_VIDEO_ENHANCE;
  return device->gts[gt].is_media ==
         (is_media && device->gts[device->gt_count - 1].is_media);
}

/* Whether an engine is on one of those GTs, or may be. */
static inline bool igpu_engine_is_on(const struct igpu_device *device,
                                     const struct igpu_engine *engine,
                                     unsigned gts) {
  for (unsigned gt = 0; gt < device->gt_count; gt++)
    if (gts & 1U << gt && igpu_class_is_on(device, engine->class, gt) &&
        (engine->tile == IGPU_UNKNOWN_TILE ||
         engine->tile == (int)device->gts[gt].tile))
      return true;
  return false;
}

#endif
