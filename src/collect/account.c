#include "collect/account.h"

#include <string.h>

/* The clients explain the events' count if they have this share of it. */
#define MOST_OF_THE_WORK 0.8

/* The events and the clients are not read at the same instant. */
#define SHORTEST_WORK_S 0.002

/* A GT has not been in C6 if residency, which counts milliseconds, has risen by
 * no more than the first of these in a slice of at least the second. */
#define NO_REST_S 0.005
#define TELLING_SLICE_S 0.05

void igpu_account_init(struct igpu_load_account *self,
                       const struct igpu_device *device) {
  *self = (struct igpu_load_account){0};
  for (unsigned gt = 0; gt < device->gt_count; gt++) {
    const unsigned kind = device->gts[gt].is_media;
    struct igpu_class_work *clients = &self->kinds[kind].clients;
    self->kind_count = IGPU_MAX(self->kind_count, kind + 1);
    clients->gts |= 1U << gt;
    for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
      clients->classes |= (unsigned)igpu_class_is_on(device, c, gt) << c;
  }
}

static bool is_counted(const struct igpu_gt_kind *kind,
                       const struct igpu_slice *slice) {
  return slice->counts->gts & kind->clients.gts;
}

/* The events' work on a kind of GT: of all engines, and of the busiest. */
static double counted_s(const struct igpu_gt_kind *kind,
                        const struct igpu_slice *slice, double *most_s) {
  const struct igpu_engines *engines = &slice->events->engines;
  double sum_s = *most_s = 0;
  for (unsigned i = 0; i < engines->count; i++)
    if (kind->clients.classes & 1U << engines->items[i].class) {
      sum_s += fmax(slice->counts->busy_s[i], 0);
      *most_s = fmax(*most_s, slice->counts->busy_s[i]);
    }
  return sum_s;
}

/* The events show no work on a GT that is awake. */
static bool is_blank(const struct igpu_gt_kind *kind,
                     const struct igpu_slice *slice) {
  double most_s;
  return counted_s(kind, slice, &most_s) == 0 &&
         slice->awake_gts & kind->clients.gts;
}

static double awake_s_of(const struct igpu_gt_kind *kind,
                         const struct igpu_slice *slice) {
  return kind->never_rests ? NAN : igpu_slice_awake_s(slice, kind->clients.gts);
}

static bool has_rested(const struct igpu_gt_kind *kind,
                       const struct igpu_slice *slice) {
  return slice->active_s == 0 ||
         igpu_gt_rested(awake_s_of(kind, slice), slice->active_s);
}

bool igpu_account_needs_clients(const struct igpu_load_account *self,
                                const struct igpu_slice *slice,
                                bool ends_interval) {
  if (self->obstacle > IGPU_CLIENTS_USABLE && !ends_interval)
    return false;
  for (unsigned i = 0; i < self->kind_count; i++) {
    const struct igpu_gt_kind *kind = &self->kinds[i];
    if (is_counted(kind, slice)
            ? is_blank(kind, slice) && (ends_interval || !kind->is_confirmed)
            : !has_rested(kind, slice) || kind->clients.has_job)
      return true;
  }
  return false;
}

static void add_unknown(struct igpu_gt_kind *kind, double seconds,
                        enum igpu_gap gap) {
  if (seconds <= 0)
    return;
  if (seconds > kind->unknown_s)
    kind->gap = gap;
  kind->unknown_s += seconds;
}

/* The load is the mean over the rest of the time. */
static void add_unread(struct igpu_gt_kind *kind, double seconds) {
  add_unknown(kind, seconds, IGPU_GAP_UNREAD);
  kind->span_s -= IGPU_MAX(seconds, 0);
}

/* Returns whether the clients have worked, so that the events stand still. */
static bool check_blank(struct igpu_gt_kind *kind,
                        const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  if (clients->obstacle == IGPU_CLIENTS_UNREAD)
    return false;
  double most_s;
  const double work_s = igpu_class_work_sum_s(&kind->clients, slice, &most_s);

  const bool has_more = work_s > kind->uncompared_s + SHORTEST_WORK_S;
  if (clients->obstacle == IGPU_CLIENTS_USABLE && kind->uncompared_s > 0 &&
      has_more) {
    kind->unconfirmed_s += clients->work.has_active ? slice->active_s : 0;
    return false;
  }
  const bool stands_still = clients->obstacle == IGPU_CLIENTS_USABLE &&
                            has_more &&
                            most_s > IGPU_IDLE_SHARE * clients->work.span_s;
  add_unread(kind, stands_still ? kind->unconfirmed_s : 0);
  kind->unconfirmed_s = 0;
  kind->is_confirmed = !stands_still;
  kind->contradictions = stands_still ? kind->contradictions + 1 : 0;
  if (stands_still) {
    igpu_class_work_stand_in(&kind->clients, slice);
    kind->busy_share = most_s / clients->work.span_s;
  }
  return stands_still;
}

static enum igpu_origin add_counted(struct igpu_load_account *self,
                                    struct igpu_gt_kind *kind,
                                    const struct igpu_slice *slice) {
  const struct igpu_pmu_counts *counts = slice->counts;
  const double missed_s =
      igpu_seconds(counts->since_ns) - igpu_seconds(kind->until_ns);
  const double past_share =
      missed_s < 0 ? IGPU_MIN(-missed_s / counts->span_s, 1) : 0;
  add_unread(kind, IGPU_MIN(missed_s, slice->active_s));
  kind->span_s += counts->span_s * (1 - past_share) + IGPU_MAX(missed_s, 0);
  kind->until_ns = counts->read_ns;
  /* Work that is still to be read from the clients now never will be. */
  const struct igpu_pending *pending = &kind->clients.pending;
  if (!kind->clients.has_job &&
      pending->all_s - pending->past_s > IGPU_OWN_READS_S)
    add_unknown(kind, slice->interval_s, IGPU_GAP_UNREAD);
  igpu_class_work_give_up(&kind->clients);
  igpu_engine_work_add(&self->engines, slice, kind->clients.gts, past_share);

  double most_s, clients_most_s;
  const double work_s = counted_s(kind, slice, &most_s);
  const double awake_s = igpu_slice_awake_s(slice, kind->clients.gts);
  kind->busy_share = most_s > 0 ? most_s / counts->span_s : 0;
  kind->has_work = kind->busy_share > IGPU_IDLE_SHARE;
  if (is_blank(kind, slice))
    return (kind->has_work = check_blank(kind, slice)) ? IGPU_ORIGIN_CLIENTS
                                                       : IGPU_ORIGIN_PMU;
  if (work_s == 0) {
    kind->has_work = !igpu_gt_rested(awake_s, counts->span_s);
    return kind->has_work ? IGPU_ORIGIN_PMU : IGPU_ORIGIN_ASLEEP;
  }
  const bool is_compared = slice->clients->obstacle == IGPU_CLIENTS_USABLE &&
                           kind->uncompared_s == 0;
  kind->is_explained =
      is_compared &&
      igpu_class_work_sum_s(&kind->clients, slice, &clients_most_s) +
              IGPU_IDLE_SHARE * counts->span_s >=
          MOST_OF_THE_WORK * work_s;
  kind->is_unexplained =
      is_compared ? !kind->is_explained : self->obstacle > IGPU_CLIENTS_USABLE;
  kind->never_rests |= kind->is_explained;
  kind->counted_ns = counts->read_ns;
  kind->uncompared_s += work_s;
  kind->is_confirmed = kind->clients.has_base = false;
  kind->unconfirmed_s = 0;
  kind->contradictions = 0;
  return IGPU_ORIGIN_PMU;
}

/* Another monitor can hold a GT out of C6, and a driver can leak a hold. Its
 * time awake then tells nothing, until it rests or a new client comes. The
 * events, where there are any, must first have agreed with the clients. */
static void follow_leak(struct igpu_gt_kind *kind,
                        const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  const double rest_s =
      slice->active_s - igpu_slice_awake_s(slice, kind->clients.gts);
  const bool is_idle = clients->obstacle == IGPU_CLIENTS_USABLE &&
                       !clients->is_behind && !clients->work.has_active &&
                       !clients->work.has_newcomer;
  double most_s;
  if ((rest_s > NO_REST_S && !slice->follows_sleep) ||
      clients->work.has_newcomer)
    kind->never_rests = false;
  else if (rest_s <= NO_REST_S && slice->active_s >= TELLING_SLICE_S &&
           is_idle &&
           igpu_class_work_sum_s(&kind->clients, slice, &most_s) == 0 &&
           (!slice->events->is_usable || kind->is_confirmed))
    kind->never_rests = true;
}

static enum igpu_origin add_clients(struct igpu_gt_kind *kind,
                                    const struct igpu_slice *slice) {
  struct igpu_class_work *clients = &kind->clients;
  const double before_s = clients->unknown_s + clients->suspect_s;
  const double span_s = fmin(slice->clients->work.span_s, slice->active_s);
  double most_s;
  igpu_class_work_sum_s(clients, slice, &most_s);
  igpu_class_work_add(clients, slice, awake_s_of(kind, slice),
                      kind->counted_ns);
  kind->is_unexplained =
      clients->unknown_s + clients->suspect_s > before_s + IGPU_OWN_READS_S;
  kind->busy_share = fmin(most_s, fmin(awake_s_of(kind, slice), span_s)) /
                     IGPU_MAX(span_s, 1e-9);
  if (clients->has_job)
    kind->busy_share = 1;

  kind->has_work = kind->busy_share > IGPU_IDLE_SHARE || kind->is_unexplained;
  kind->is_confirmed &= most_s == 0;
  if (kind->is_unexplained)
    kind->gap =
        slice->clients->is_behind ? IGPU_GAP_BEHIND : IGPU_GAP_UNEXPLAINED;
  return most_s > 0 || !has_rested(kind, slice) ? IGPU_ORIGIN_CLIENTS
                                                : IGPU_ORIGIN_ASLEEP;
}

/* Of a slice that began in an earlier interval: the time awake that may have
 * been given to the wrong one. */
static double straddling_s(const struct igpu_gt_kind *kind,
                           const struct igpu_slice *slice) {
  const double awake_s = awake_s_of(kind, slice), past = slice->past_share;
  const double doubt_s = IGPU_MIN(awake_s, slice->active_s - awake_s);
  return doubt_s > 0
             ? IGPU_MIN(doubt_s, IGPU_MIN(past, 1 - past) * slice->active_s)
             : 0;
}

static enum igpu_origin add_uncounted(const struct igpu_load_account *self,
                                      struct igpu_gt_kind *kind,
                                      const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  const bool is_read = clients->obstacle == IGPU_CLIENTS_USABLE;
  const uint64_t end_ns = is_read ? clients->work.read_ns : slice->end_ns;
  kind->span_s += igpu_seconds(end_ns - IGPU_MIN(kind->until_ns, end_ns));
  kind->until_ns = end_ns;
  follow_leak(kind, slice);
  if (slice->events->open_gts & kind->clients.gts) {
    add_unread(kind, slice->active_s);
    kind->is_explained = false;
    return IGPU_ORIGIN_UNKNOWN;
  }
  add_unknown(kind, straddling_s(kind, slice), IGPU_GAP_UNREAD);
  if (is_read && kind->uncompared_s == 0 &&
      !(clients->work.undated_classes & kind->clients.classes))
    return add_clients(kind, slice);

  const double awake_s = fmin(awake_s_of(kind, slice), slice->active_s);
  kind->clients.has_base =
      is_read ? !clients->work.has_active : kind->clients.has_base;
  if (has_rested(kind, slice) && !kind->clients.has_job)
    return IGPU_ORIGIN_ASLEEP;
  igpu_pending_add(&kind->clients.pending, awake_s, slice->past_share);
  kind->has_work = !isnan(awake_s_of(kind, slice));
  const bool has_obstacle = self->obstacle > IGPU_CLIENTS_USABLE;
  kind->is_unexplained = has_obstacle || kind->has_work;
  kind->gap = IGPU_GAP_UNREAD;
  if (kind->has_work && is_read)
    add_unknown(kind, slice->interval_s, kind->gap);
  if (is_read || has_obstacle)
    igpu_class_work_give_up(&kind->clients);
  return IGPU_ORIGIN_UNKNOWN;
}

void igpu_account_add_slice(struct igpu_load_account *self,
                            const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  if (clients->obstacle != IGPU_CLIENTS_UNREAD)
    self->obstacle = clients->obstacle;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    if (clients->work.engines[c])
      self->client_engines[c] = clients->work.engines[c];
  self->engines.is_behind = false;
  for (unsigned i = 0; i < self->kind_count; i++) {
    struct igpu_gt_kind *kind = &self->kinds[i];
    if (!kind->until_ns)
      kind->until_ns = slice->end_ns;
    kind->busy_share = 0;
    kind->has_work = kind->is_unexplained = false;
    kind->is_explained = true;
    kind->origin = is_counted(kind, slice) ? add_counted(self, kind, slice)
                                           : add_uncounted(self, kind, slice);
    kind->origins |= 1U << kind->origin;
    if (kind->origin == IGPU_ORIGIN_CLIENTS && !is_counted(kind, slice))
      igpu_engine_work_pause(&self->engines, kind->clients.gts);
    if (clients->obstacle == IGPU_CLIENTS_USABLE)
      kind->uncompared_s = 0;
    kind->clients.has_base |= !(slice->awake_gts & kind->clients.gts);
  }
}

static void end_unknown(struct igpu_gt_kind *kind,
                        const struct igpu_slice *open, double lag_s) {
  struct igpu_class_work *clients = &kind->clients;
  const double before_s = clients->unknown_s + clients->suspect_s;
  igpu_class_work_end(clients, open->end_ns, kind->span_s);
  if (clients->has_job && clients->unknown_s > before_s)
    kind->gap = IGPU_GAP_JOB;
  kind->unknown_s += clients->unknown_s;
  add_unknown(kind, lag_s, IGPU_GAP_LAG);
  add_unknown(kind,
              kind->unconfirmed_s + open->active_s * (1 - open->past_share),
              IGPU_GAP_UNREAD);
}

static void end_kind(struct igpu_load_account *self, struct igpu_gt_kind *kind,
                     const struct igpu_slice *open,
                     struct igpu_interval_work *work, double *engine_total_s) {
  struct igpu_class_work *clients = &kind->clients;
  if (open->active_s > 0) {
    kind->span_s += igpu_seconds(open->end_ns - kind->until_ns);
    kind->until_ns = open->end_ns;
  }
  end_unknown(kind, open,
              igpu_engine_work_end(
                  &self->engines, open->device, &open->events->engines,
                  clients->gts, kind->span_s, work->engine_s, engine_total_s));
  const bool is_known = kind->unknown_s <= IGPU_MOST_UNSEEN * kind->span_s;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    if (clients->classes & 1U << c) {
      work->span_s[c] = is_known ? kind->span_s : 0;
      work->class_s[c] = clients->load_s[c];
      work->total_s[c] = clients->total_s[c];
      clients->load_s[c] = clients->total_s[c] = 0;
    }
  work->origins |= kind->origins;
  if (kind->origins != 1U << IGPU_ORIGIN_UNKNOWN)
    work->counted_classes |= clients->classes;
  work->has_gap |= !is_known;
  work->gap = is_known ? work->gap : kind->gap;
  clients->start_ns = open->end_ns;
  kind->span_s = kind->unknown_s = kind->unconfirmed_s = clients->unknown_s = 0;
  kind->origins = 0;
}

void igpu_account_end_interval(struct igpu_load_account *self,
                               const struct igpu_slice *open,
                               struct igpu_interval_work *work,
                               struct igpu_work_totals *totals) {
  const struct igpu_engines *engines = &open->events->engines;
  double engine_total_s[IGPU_MAX_ENGINES] = {0};
  *work = (struct igpu_interval_work){0};
  for (unsigned i = 0; i < self->kind_count; i++)
    end_kind(self, &self->kinds[i], open, work, engine_total_s);
  for (unsigned i = 0; i < engines->count; i++) {
    const struct igpu_engine *engine = &engines->items[i];
    work->total_s[engine->class] += engine_total_s[i];
    if (engine->tile != IGPU_UNKNOWN_TILE)
      totals->tile_s[engine->tile][engine->class] += engine_total_s[i];
  }
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    totals->device_s[c] += work->total_s[c];
}
