#include "collect/engine_work.h"

/* No ratio is taken over less, and so little is not worth a doubt. */
#define SHORTEST_S 1e-3

/* Work and time awake are not counted alike, but differ by less. */
#define MUCH_WORK_S 0.1

/* Looks are quick amid bursts. Work in a longer slice is not like the last, nor
 * is work after a longer rest. */
#define LONGEST_QUICK_S 0.5
#define LONGEST_REST_NS (3 * IGPU_NS_PER_S)

/* Busy time is partly an estimate, which can stall and then catch up. A rise of
 * more than this many times the time that passed is a broken counter. */
#define MOST_CATCH_UP 2.0

/* The driver renews its busy times at least this often during work, which
 * limits a leap. */
#define LONGEST_LEAP_S 14.0

/* The GT whose time awake an engine's counter lags behind, or -1. */
static int gt_of(const struct igpu_device *device,
                 const struct igpu_engine *engine) {
  for (unsigned gt = 0; gt < device->gt_count; gt++)
    if (engine->tile != IGPU_UNKNOWN_TILE &&
        igpu_engine_is_on(device, engine, 1U << gt))
      return (int)gt;
  return -1;
}

static double most_shown_s(const struct igpu_engine_work *self,
                           const struct igpu_device *device,
                           const struct igpu_engines *engines, unsigned gt) {
  double most_s = 0;
  for (unsigned i = 0; i < engines->count; i++)
    if (gt_of(device, &engines->items[i]) == (int)gt)
      most_s = IGPU_MAX(self->engines[i].shown_s, most_s);
  return most_s;
}

/* Once the counter rises again it is right. If the leap was in the same
 * interval, so is the load. */
static void catch_up(struct igpu_engine_account *engine) {
  if (engine->ahead_s > 0 && !isnan(engine->other_doubt_s)) {
    engine->load_s += engine->ahead_s;
    engine->doubt_s = engine->other_doubt_s;
  }
  engine->caught_up_s += engine->ahead_s;
  engine->ahead_s = 0;
}

static bool leapt_at_closing(const struct igpu_slice *slice, unsigned engine) {
  return slice->events->leapt_engines >> engine % 64 & 1;
}

/* Whoever last closed the events may have made the counters of the engines at
 * work leap. Each that we know of is doubted until it rises. Another program
 * names none, so then any rise is taken as the end of it. */
static void doubt_leap(struct igpu_engine_work *self,
                       const struct igpu_slice *slice, unsigned gt) {
  const struct igpu_engines *engines = &slice->events->engines;
  struct igpu_gt_lag *lag = &self->gts[gt];
  const double pending_s = lag->pending.all_s;
  for (unsigned i = 0; i < engines->count; i++) {
    struct igpu_engine_account *engine = &self->engines[i];
    const bool has_leapt = engine->ahead_s > 0 || leapt_at_closing(slice, i);
    if (!has_leapt || gt_of(slice->device, &engines->items[i]) != (int)gt)
      continue;
    engine->doubt_s += IGPU_MAX(pending_s - engine->shown_s, 0);
    if (engine->shown_s > 0)
      catch_up(engine);
  }
  if (lag->stall_s <= 0)
    return;
  const double shown_s = most_shown_s(self, slice->device, engines, gt);
  lag->doubt_s += IGPU_MAX(pending_s - shown_s, 0);
  lag->stall_s = shown_s > 0 ? 0 : lag->stall_s - pending_s;
}

/* A read of a GT that is awake brings all its counters up to date. */
static void settle(struct igpu_engine_work *self,
                   const struct igpu_slice *slice, unsigned gt) {
  const struct igpu_engines *engines = &slice->events->engines;
  struct igpu_gt_lag *lag = &self->gts[gt];
  const double pending_s = lag->pending.all_s;

  const bool is_current = slice->awake_gts & 1U << gt;
  if (slice->awake_s[gt] > 2 * SHORTEST_S) {
    if (!(slice->awake_gts & 1U << gt) ||
        self->awake_ns + IGPU_NS_PER_S / 10 < slice->counts->since_ns)
      self->parked_ns = slice->end_ns;
    self->awake_ns = slice->end_ns;
  }
  if (!is_current)
    return;
  if (slice->events->can_leap && !(slice->held_gts & 1U << gt))
    doubt_leap(self, slice, gt);
  for (unsigned i = 0; i < engines->count; i++) {
    struct igpu_engine_account *engine = &self->engines[i];
    if (gt_of(slice->device, &engines->items[i]) != (int)gt)
      continue;
    if (pending_s >= SHORTEST_S)
      engine->ratio = IGPU_MIN(IGPU_MAX(engine->shown_s / pending_s, 0), 1);
    engine->shown_s = engine->assumed_s = 0;
  }
  lag->was_current = true;
  lag->follows_clients = false;
  lag->has_ratios |= pending_s >= SHORTEST_S;
  lag->pending = (struct igpu_pending){0};
  lag->moments_s = 0;
}

static struct igpu_work_sum counted_work(const struct igpu_slice *slice,
                                         unsigned gt) {
  const struct igpu_engines *engines = &slice->events->engines;
  struct igpu_work_sum sum = {0};
  for (unsigned i = 0; i < engines->count; i++)
    if (gt_of(slice->device, &engines->items[i]) == (int)gt)
      igpu_work_sum_add(&sum, slice->counts->busy_s[i]);
  return sum;
}

/* Whether an engine that shows no work may be standing still after a leap. */
static bool may_hide_work(const struct igpu_slice *slice, unsigned gt) {
  const struct igpu_engines *engines = &slice->events->engines;
  for (unsigned i = 0; i < engines->count; i++)
    if (gt_of(slice->device, &engines->items[i]) == (int)gt &&
        leapt_at_closing(slice, i) && !(slice->counts->busy_s[i] > 0))
      return true;
  return false;
}

/* The first count can bring work from before the events were opened, which is
 * in no total, or in the clients'. An engine is sure to have had only the time
 * awake since then that the others cannot have had, less the mere moments. */
static double earlier_work_s(const struct igpu_gt_lag *lag, double busy_s,
                             double excess_s) {
  if (lag->was_current)
    return 0;
  const double most_s = IGPU_MAX(excess_s + lag->moments_s, 0);
  return lag->follows_clients ? busy_s : IGPU_MIN(most_s, busy_s);
}

/* Where several engines show work of two intervals at once, nothing tells which
 * of them worked in which. */
static void add_lagging(struct igpu_engine_work *self,
                        const struct igpu_slice *slice, unsigned gt,
                        double past_share) {
  const struct igpu_engines *engines = &slice->events->engines;
  struct igpu_gt_lag *lag = &self->gts[gt];
  const bool was_awake = slice->awake_s[gt] > 2 * SHORTEST_S;
  if (was_awake && (lag->is_parked || slice->is_overdue) &&
      (slice->counts->span_s > LONGEST_QUICK_S ||
       slice->end_ns - self->awake_ns > LONGEST_REST_NS))
    lag->has_ratios = false;
  lag->is_parked = !(slice->awake_gts & 1U << gt);
  lag->was_current &= !slice->counts->began_at_rest;
  igpu_pending_add(&lag->pending, slice->awake_s[gt], past_share);
  lag->was_awake |= was_awake;
  lag->moments_s += was_awake ? 0 : slice->awake_s[gt];
  const double own_s = lag->pending.all_s;
  const struct igpu_work_sum counted = counted_work(slice, gt);
  const double excess_s = counted.all_s - own_s;
  const bool has_old = !lag->was_current && own_s > 0 && excess_s > MUCH_WORK_S;
  const bool may_be_old = has_old && may_hide_work(slice, gt);
  if (has_old)
    igpu_pending_add(&lag->pending, excess_s, 1);
  double doubt_s = 0;
  for (unsigned i = 0; i < engines->count; i++) {
    struct igpu_engine_account *engine = &self->engines[i];
    const double busy_s = slice->counts->busy_s[i];
    if (gt_of(slice->device, &engines->items[i]) != (int)gt || !(busy_s > 0))
      continue;
    /* A read makes it leap if the GT parks just before, or another program's
     * does. The total waits until the work has caught up. */
    if (slice->events->can_leap && lag->was_current &&
        busy_s > own_s + MUCH_WORK_S && busy_s <= own_s + LONGEST_LEAP_S) {
      if (engine->ahead_s == 0)
        engine->other_doubt_s = lag->pending.past_s > 0 ? NAN : engine->doubt_s;
      engine->ahead_s += busy_s;
      engine->counted_s -= busy_s;
      engine->shown_s = 0; /* only a later rise ends the leap */
      continue;
    }
    engine->counted_s -=
        may_be_old ? busy_s : earlier_work_s(lag, busy_s, excess_s);
    const double assumed_s = IGPU_MIN(busy_s, engine->assumed_s);
    const double recent_s =
        igpu_pending_recent_s(&lag->pending, busy_s - assumed_s);
    engine->assumed_s -= assumed_s;
    engine->shown_s += busy_s;
    engine->load_s += recent_s;
    doubt_s =
        IGPU_MAX(doubt_s, recent_s - IGPU_MAX(busy_s - lag->pending.past_s, 0));
  }
  if (may_be_old)
    lag->doubt_s += igpu_pending_new_s(&lag->pending);
  else if (counted.all_s > counted.most_s)
    lag->doubt_s += doubt_s;
  settle(self, slice, gt);
}

void igpu_engine_work_add(struct igpu_engine_work *self,
                          const struct igpu_slice *slice, unsigned gts,
                          double past_share) {
  const struct igpu_engines *engines = &slice->events->engines;
  const unsigned lagging =
      slice->events->busy_lags ? gts & slice->counts->timed_gts : 0;
  for (unsigned i = 0; i < engines->count; i++) {
    if (!igpu_engine_is_on(slice->device, &engines->items[i], gts))
      continue;
    const int gt = gt_of(slice->device, &engines->items[i]);
    const double busy_s = slice->counts->busy_s[i];
    self->engines[i].counted_s += busy_s;
    if (gt < 0 || !(lagging & 1U << gt) || !(busy_s > 0))
      self->engines[i].load_s += busy_s * (1 - past_share);
  }
  for (unsigned gt = 0; gt < IGPU_MAX_GTS; gt++)
    if (lagging & 1U << gt)
      add_lagging(self, slice, gt, past_share);
}

/* Opening the events reads them, so what is pending may never show. */
void igpu_engine_work_pause(struct igpu_engine_work *self,
                            const struct igpu_slice *slice, unsigned gts) {
  for (unsigned gt = 0; gt < IGPU_MAX_GTS; gt++) {
    struct igpu_gt_lag *lag = &self->gts[gt];
    if (!(gts & 1U << gt))
      continue;
    lag->was_current = slice->awake_gts & 1U << gt;
    lag->follows_clients |= igpu_slice_clients_work(slice, ~0U).all_s > 0;
    lag->stall_s = LONGEST_LEAP_S;
    lag->doubt_s += igpu_pending_new_s(&lag->pending);
    lag->pending.past_s = lag->pending.all_s;
  }
}

/* Returns the time awake that can be neither counted nor assumed. A GT is also
 * woken for moments without work, as when a card's render node is opened. Where
 * several engines have worked in the interval, that time may be of any. */
static double assume(struct igpu_engine_work *self,
                     const struct igpu_device *device,
                     const struct igpu_engines *engines, unsigned gt,
                     double span_s) {
  struct igpu_gt_lag *lag = &self->gts[gt];
  const double shown_s = most_shown_s(self, device, engines, gt);
  const double recent_s = igpu_pending_new_s(&lag->pending);
  const double unknown_s = lag->was_awake ? IGPU_MAX(recent_s - shown_s, 0) : 0;
  const bool may_assume =
      lag->has_ratios && unknown_s <= IGPU_MOST_ASSUMED * span_s;
  struct igpu_work_sum worked = {0};
  for (unsigned i = 0; i < engines->count; i++) {
    struct igpu_engine_account *engine = &self->engines[i];
    if (gt_of(device, &engines->items[i]) != (int)gt)
      continue;
    const double assumed_s = may_assume ? engine->ratio * unknown_s : 0;
    engine->load_s += assumed_s;
    igpu_work_sum_add(&worked, engine->load_s);
    engine->assumed_s += assumed_s;
    engine->shown_s = 0;
  }
  lag->pending.all_s = lag->pending.past_s += unknown_s;
  lag->was_awake = false;
  const bool is_shared = worked.all_s - worked.most_s > MUCH_WORK_S;
  return may_assume && !is_shared ? 0 : unknown_s;
}

double igpu_engine_work_end(struct igpu_engine_work *self,
                            const struct igpu_device *device,
                            const struct igpu_engines *engines, unsigned gts,
                            double span_s, double *load_s, double *total_s) {
  double unknown_s = 0, most_s = span_s;
  for (unsigned gt = 0; gt < device->gt_count; gt++) {
    if (!(gts & 1U << gt))
      continue;
    const double own_s = assume(self, device, engines, gt, span_s);
    unknown_s = IGPU_MAX(unknown_s, own_s + self->gts[gt].doubt_s);
    self->gts[gt].doubt_s = 0;
    most_s = IGPU_MAX(most_s, span_s + self->gts[gt].owed_s);
    self->gts[gt].owed_s = self->gts[gt].pending.all_s;
  }
  for (unsigned i = 0; i < engines->count; i++) {
    if (!igpu_engine_is_on(device, &engines->items[i], gts))
      continue;
    struct igpu_engine_account *engine = &self->engines[i];
    const double counted_s = engine->counted_s;
    const bool is_sound =
        counted_s >= -span_s && counted_s <= MOST_CATCH_UP * most_s;
    const bool is_known =
        is_sound && engine->doubt_s <= IGPU_MOST_UNSEEN * span_s;
    load_s[i] = is_known ? IGPU_MIN(IGPU_MAX(engine->load_s, 0), span_s) : NAN;
    total_s[i] = is_sound ? IGPU_MIN(IGPU_MAX(counted_s, 0), most_s) : 0;
    total_s[i] += engine->caught_up_s;
    engine->doubt_s = engine->caught_up_s = 0;
    engine->other_doubt_s = NAN;
    /* A counter that dips counts the same work again later. */
    engine->load_s = engine->counted_s = is_sound ? IGPU_MIN(counted_s, 0) : 0;
  }
  return unknown_s;
}
