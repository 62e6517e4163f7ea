#include "collect/device_use.h"

#include "collect/evidence.h"
#include "device/family.h"

/* All tiles are taken to be divided as the one that is divided most. */
static unsigned compute_engines(const struct igpu_slice *slice) {
  const struct igpu_engines *engines = &slice->events->engines;
  const unsigned tiles = slice->device->tile_count;
  unsigned most = 0;
  for (unsigned tile = 0; tile < tiles; tile++) {
    unsigned busy = 0;
    for (unsigned i = 0; i < engines->count; i++)
      busy += engines->items[i].class == IGPU_CLASS_COMPUTE &&
              engines->items[i].tile == (int)tile &&
              slice->counts->busy_s[i] > 0;
    most = IGPU_MAX(most, busy);
  }
  const double listed = igpu_engines_count(engines, IGPU_CLASS_COMPUTE);
  return most ? (unsigned)(tiles *
                           igpu_engines_switched_on(most, listed / tiles))
              : 0;
}

/* Returns whether the GTs were awake for time that no event has counted. */
static bool add_gts(struct igpu_gt_use *gts, const struct igpu_gt_kind *kind,
                    const struct igpu_slice *slice, bool has_work) {
  const double awake_s = igpu_slice_awake_s(slice, kind->clients.gts);
  gts->classes = kind->clients.classes;
  gts->is_awake = slice->awake_gts & kind->clients.gts;
  gts->is_counted = slice->counts->gts & kind->clients.gts &&
                    kind->origin != IGPU_ORIGIN_CLIENTS;
  gts->is_current =
      gts->is_counted && (gts->is_awake || !slice->events->busy_lags);
  gts->is_timed = !isnan(awake_s) &&
                  (!kind->never_rests || gts->is_counted || !gts->is_awake);
  const bool may_hide_work = gts->is_timed && !gts->is_current &&
                             !igpu_gt_rested(awake_s, slice->active_s);
  if (has_work || may_hide_work) {
    const double most_s =
        gts->is_timed ? fmin(awake_s, slice->active_s) : slice->active_s;
    gts->awake_s += most_s;
    gts->uncounted_s += gts->is_current ? 0 : most_s;
  }
  return may_hide_work;
}

static double awake_s_of(const struct igpu_device_use *self) {
  double awake_s = 0;
  for (size_t i = 0; i < IGPU_COUNT(self->gts); i++)
    awake_s += self->gts[i].awake_s;
  return awake_s;
}

/* `resting_s` is the part of the slice in which no GT was awake. */
static void note_rest(struct igpu_device_use *self, double span_s,
                      double resting_s) {
  self->rest_s += self->is_at_rest ? span_s : 0;
  const bool is_pause =
      self->working_s > 0 && self->rest_s < IGPU_LONGEST_PAUSE_S;
  self->has_stopped = self->is_at_rest && !is_pause;
  if (self->is_at_rest)
    return;
  self->paused_s += is_pause ? self->rest_s : -resting_s;
  self->rest_s = 0;
}

void igpu_device_use_add(struct igpu_device_use *self,
                         const struct igpu_load_account *account,
                         const struct igpu_slice *slice, double span_s,
                         bool has_work) {
  const double awake_before_s = awake_s_of(self);
  self->is_at_rest = !has_work;
  for (unsigned i = 0; i < account->kind_count; i++)
    self->is_at_rest &=
        !add_gts(&self->gts[i], &account->kinds[i], slice, has_work);
  const double awake_s = awake_s_of(self) - awake_before_s;
  note_rest(self, span_s, fmax(slice->active_s - awake_s, 0));
  self->powered_s +=
      igpu_is_integrated(slice->device) ? span_s : slice->active_s;
  self->working_s += self->is_at_rest ? 0 : slice->active_s;
  self->compute_engines = compute_engines(slice);
}

void igpu_device_use_count(struct igpu_device_use *self,
                           const struct igpu_load_account *account,
                           const struct igpu_pmu_events *events,
                           const struct igpu_work_totals *totals) {
  self->is_counted =
      events->is_usable || account->obstacle == IGPU_CLIENTS_USABLE;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    self->engines[c] = igpu_engines_count(&events->engines, c);
    self->busy_s[c] = totals->device_s[c];
    for (unsigned i = 0; i < account->kind_count; i++)
      self->busy_s[c] += account->kinds[i].clients.total_s[c];
  }
  for (unsigned i = 0; i < events->engines.count; i++) {
    const struct igpu_engine_account *engine = &account->engines.engines[i];
    self->busy_s[events->engines.items[i].class] +=
        fmax(engine->counted_s, 0) + engine->caught_up_s;
  }
}
