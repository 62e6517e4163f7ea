#include "collect/pace.h"

/* xe's events keep their GT out of C6. They open for one that has been busy for
 * the first share of about the last three seconds. Below the second the clients
 * are read too, and take over once they have explained a slice. */
#define RECENT_S 3.0
#define OPENING_SHARE 0.5
#define CLOSING_SHARE 0.4

/* Work that only the events can tell keeps them open for an interval, or this.
 */
#define LONGEST_HOLD_S 10.0

/* Work since the last look can be lost with its client, or show late. So a look
 * comes after this share of the time for which the work has lasted. */
#define MOST_LOST_SHARE 0.02
#define QUICK_LOOK_S 0.15
#define QUICK_CHARGE_S 0.125 /* so that none lasts 0.2 s */
#define QUICKEST_LOOK_S 0.02
#define SLOWEST_LOOK_S 3.3

/* i915's busy time lags, and bursts may come back for this long. */
#define BURSTS_END_S 15.0

/* Looks can fall in step with bursts, and miss each. So with this much missed
 * they hurry, until one meets a burst or none has come for a while. */
#define MUCH_PENDING_S 0.15
#define HURRY_S 0.5

/* Less work is not worth quick looks at the clients. */
#define SLIGHT_SHARE 0.05

static double since_s(uint64_t then_ns, uint64_t now_ns) {
  return then_ns ? igpu_seconds(now_ns - IGPU_MIN(then_ns, now_ns)) : INFINITY;
}

void igpu_pace_follow(struct igpu_pace *self,
                      const struct igpu_load_account *account,
                      const struct igpu_slice *slice, double span_s,
                      bool needs_engines) {
  const uint64_t now_ns = slice->end_ns;
  const double hold_s = IGPU_MIN(slice->interval_s, LONGEST_HOLD_S);
  if (!self->kinds[0].began_ns)
    self->first_ns = now_ns;
  if (!slice->events->is_usable || !slice->device->has_guc ||
      slice->device->driver->pmu->holds_awake)
    self->first_ns = 0;
  if (slice->clients->work.has_newcomer)
    self->newcomer_ns = now_ns;
  self->client_count = slice->clients->count;
  for (unsigned i = 0; i < account->kind_count; i++) {
    const struct igpu_gt_kind *kind = &account->kinds[i];
    struct igpu_kind_pace *pace = &self->kinds[i];
    const unsigned gts = kind->clients.gts;
    const bool is_first = !pace->began_ns;
    pace->recent_share +=
        (kind->busy_share - pace->recent_share) * span_s / (span_s + RECENT_S);
    if (is_first && slice->awake_gts & gts)
      pace->recent_share = OPENING_SHARE;
    if (kind->check == IGPU_UNEXPLAINED || (needs_engines && kind->has_work))
      pace->needed_ns = now_ns;
    if (!kind->has_work || kind->clients.has_job ||
        slice->clients->work.has_newcomer)
      pace->began_ns = now_ns;
    if (pace->recent_share >= OPENING_SHARE ||
        since_s(pace->needed_ns, now_ns) < hold_s)
      self->event_gts |= gts;
    else if (pace->recent_share < CLOSING_SHARE &&
             kind->check == IGPU_EXPLAINED)
      self->event_gts &= ~gts;
  }
}

bool igpu_pace_needs_clients(const struct igpu_pace *self,
                             const struct igpu_load_account *account) {
  bool needs = false;
  for (unsigned i = 0; i < account->kind_count; i++)
    needs |= self->event_gts & account->kinds[i].clients.gts &&
             self->kinds[i].recent_share < CLOSING_SHARE;
  return needs && account->obstacle <= IGPU_CLIENTS_USABLE;
}

static double lagging_gap_s(const struct igpu_pace *self,
                            const struct igpu_engine_work *work,
                            uint64_t now_ns, double interval_s) {
  const double quick_s = QUICK_LOOK_S * IGPU_MIN(interval_s / 10, 1);
  /* The first look may have fallen between two bursts. */
  if (!work->awake_ns && since_s(self->first_ns, now_ns) < HURRY_S)
    return quick_s / 4;
  if (since_s(work->awake_ns, now_ns) > BURSTS_END_S)
    return IGPU_USUAL_LOOK_S;
  for (unsigned gt = 0; gt < IGPU_MAX_GTS; gt++)
    if (work->gts[gt].pending.all_s > MUCH_PENDING_S &&
        since_s(work->awake_ns, now_ns) < HURRY_S)
      return quick_s / 4;
  const double gap_s = MOST_LOST_SHARE * since_s(work->parked_ns, now_ns);
  if (gap_s > IGPU_USUAL_LOOK_S)
    return IGPU_MIN(gap_s, SLOWEST_LOOK_S);
  return IGPU_MIN(IGPU_MAX(gap_s, quick_s),
                  IGPU_MIN(interval_s / 10, IGPU_USUAL_LOOK_S));
}

/* Nothing tells when in a slice a client has left, or which of two did what. */
static double accounting_gap_s(const struct igpu_pace *self,
                               const struct igpu_load_account *account,
                               uint64_t now_ns) {
  const double own_s = MOST_LOST_SHARE * since_s(self->newcomer_ns, now_ns);
  for (unsigned i = 0; i < account->kind_count; i++)
    if (account->kinds[i].busy_share > SLIGHT_SHARE)
      return IGPU_MIN(IGPU_MAX(own_s, QUICK_CHARGE_S), IGPU_USUAL_LOOK_S);
  return IGPU_USUAL_LOOK_S;
}

double igpu_pace_gap_s(struct igpu_pace *self,
                       const struct igpu_load_account *account, uint64_t now_ns,
                       double interval_s, bool has_accounting,
                       bool lacks_clock) {
  double gap_s = lagging_gap_s(self, &account->engines, now_ns, interval_s);
  if (has_accounting)
    gap_s = IGPU_MIN(gap_s, accounting_gap_s(self, account, now_ns));
  if (lacks_clock)
    gap_s = IGPU_MIN(gap_s, QUICK_LOOK_S);
  for (unsigned i = 0; i < account->kind_count; i++) {
    const struct igpu_gt_kind *kind = &account->kinds[i];
    const double own_s =
        MOST_LOST_SHARE * since_s(self->kinds[i].began_ns, now_ns);
    if (kind->origin == IGPU_ORIGIN_CLIENTS && kind->busy_share > SLIGHT_SHARE)
      gap_s = IGPU_MIN(gap_s, IGPU_MAX(own_s, QUICK_LOOK_S));
  }
  /* By the golden ratio, so that no regular load can hide between looks. */
  self->phase += UINT32_C(2654435769);
  if (gap_s <= QUICK_LOOK_S)
    gap_s = IGPU_MAX(gap_s, QUICKEST_LOOK_S) * (0.5 + self->phase / 0x1p32);
  return IGPU_MAX(gap_s, IGPU_GAP_PER_CLIENT_S * (double)self->client_count);
}
