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

/* The events show no work on a GT that is awake. */
static bool is_blank(const struct igpu_gt_kind *kind,
                     const struct igpu_slice *slice) {
  return igpu_slice_events_work(slice, kind->clients.classes).all_s == 0 &&
         slice->awake_gts & kind->clients.gts;
}

static struct igpu_work_sum clients_work(const struct igpu_gt_kind *kind,
                                         const struct igpu_slice *slice) {
  return igpu_slice_clients_work(slice, kind->clients.classes);
}

static double awake_s_of(const struct igpu_gt_kind *kind,
                         const struct igpu_slice *slice) {
  return kind->never_rests ? NAN : igpu_slice_awake_s(slice, kind->clients.gts);
}

static bool has_rested(const struct igpu_gt_kind *kind,
                       const struct igpu_slice *slice) {
  return igpu_gt_rested(fmin(awake_s_of(kind, slice), slice->active_s),
                        slice->active_s);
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
            : !has_rested(kind, slice) || kind->clients.pending.all_s > 0)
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

/* If the clients have worked, the events stand still. */
static enum igpu_origin check_blank(struct igpu_gt_kind *kind,
                                    const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  const struct igpu_work_sum shown = clients_work(kind, slice);
  const bool has_more = clients->obstacle == IGPU_CLIENTS_USABLE &&
                        shown.all_s > kind->uncompared_s + SHORTEST_WORK_S;
  if (has_more && kind->uncompared_s > 0) {
    kind->unconfirmed_s += clients->work.has_active ? slice->active_s : 0;
    return IGPU_ORIGIN_PMU;
  }
  add_unread(kind, has_more ? kind->unconfirmed_s : 0);
  kind->unconfirmed_s = 0;
  kind->is_confirmed = !has_more;
  kind->contradictions = has_more ? kind->contradictions + 1 : 0;
  if (!has_more)
    return IGPU_ORIGIN_PMU;
  igpu_class_work_stand_in(&kind->clients, slice);
  kind->has_work = true;
  kind->busy_share = shown.most_s / clients->work.span_s;
  return IGPU_ORIGIN_CLIENTS;
}

static enum igpu_explanation check_work(const struct igpu_load_account *self,
                                        const struct igpu_gt_kind *kind,
                                        const struct igpu_slice *slice) {
  if (self->obstacle > IGPU_CLIENTS_USABLE)
    return IGPU_UNEXPLAINED;
  if (slice->clients->obstacle == IGPU_CLIENTS_UNREAD)
    return IGPU_UNCHECKED;
  const double shown_s =
      clients_work(kind, slice).all_s + IGPU_IDLE_SHARE * slice->counts->span_s;
  return shown_s >= MOST_OF_THE_WORK * kind->uncompared_s ? IGPU_EXPLAINED
                                                          : IGPU_UNEXPLAINED;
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
  kind->uncompared_s += kind->clients.pending.all_s;
  igpu_class_work_give_up(&kind->clients);
  igpu_engine_work_add(&self->engines, slice, kind->clients.gts, past_share);
  if (is_blank(kind, slice))
    return check_blank(kind, slice);

  const struct igpu_work_sum counted =
      igpu_slice_events_work(slice, kind->clients.classes);
  if (counted.all_s == 0) {
    kind->has_work = !igpu_gt_rested(
        igpu_slice_awake_s(slice, kind->clients.gts), counts->span_s);
    return kind->has_work ? IGPU_ORIGIN_PMU : IGPU_ORIGIN_ASLEEP;
  }
  kind->busy_share = counted.most_s / counts->span_s;
  kind->has_work = kind->busy_share > IGPU_IDLE_SHARE;
  kind->counted_ns = counts->read_ns;
  kind->uncompared_s += counted.all_s;
  kind->check = check_work(self, kind, slice);
  kind->is_confirmed = false;
  kind->unconfirmed_s = 0;
  kind->contradictions = 0;
  return IGPU_ORIGIN_PMU;
}

/* Another monitor can hold a GT out of C6, and a driver can leak a hold. Its
 * time awake then tells nothing, until it rests or a new client comes. The
 * events, where there are any, must first have agreed with the clients. */
static void follow_rest(struct igpu_gt_kind *kind,
                        const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  const double rest_s =
      slice->active_s - igpu_slice_awake_s(slice, kind->clients.gts);
  if ((rest_s > NO_REST_S && !slice->follows_sleep) ||
      clients->work.has_newcomer)
    kind->never_rests = false;
  else if (slice->events->is_usable)
    kind->never_rests |=
        kind->origin == IGPU_ORIGIN_PMU && kind->check == IGPU_EXPLAINED;
  else
    kind->never_rests |= rest_s <= NO_REST_S &&
                         slice->active_s >= TELLING_SLICE_S &&
                         !clients->work.has_active &&
                         clients_work(kind, slice).all_s < slice->active_s;
}

static enum igpu_origin add_clients(struct igpu_gt_kind *kind,
                                    const struct igpu_slice *slice,
                                    double slice_s) {
  struct igpu_class_work *clients = &kind->clients;
  const double before_s = clients->unknown_s + clients->suspect_s;
  const double span_s = fmin(slice->clients->work.span_s, slice->active_s);
  const double most_s = clients_work(kind, slice).most_s;
  const double awake_s = awake_s_of(kind, slice);
  igpu_class_work_add(clients, slice, slice_s, awake_s, kind->counted_ns);
  kind->busy_share = clients->has_job ? 1
                                      : fmin(most_s, fmin(awake_s, span_s)) /
                                            IGPU_MAX(span_s, 1e-9);
  kind->has_work = kind->busy_share > IGPU_IDLE_SHARE;
  if (clients->unknown_s + clients->suspect_s > before_s + IGPU_OWN_READS_S) {
    kind->check = IGPU_UNEXPLAINED;
    kind->has_work = true;
    kind->gap =
        slice->clients->is_behind ? IGPU_GAP_BEHIND : IGPU_GAP_UNEXPLAINED;
  }
  return most_s > 0 || !has_rested(kind, slice) ? IGPU_ORIGIN_CLIENTS
                                                : IGPU_ORIGIN_ASLEEP;
}

/* The clients were not read, so that the next reading has this slice's work
 * too, or their sum is of no use. */
static enum igpu_origin add_unshown(struct igpu_gt_kind *kind,
                                    const struct igpu_slice *slice) {
  if (has_rested(kind, slice))
    return IGPU_ORIGIN_ASLEEP;
  const double awake_s = awake_s_of(kind, slice);
  const double unknown_s = fmin(awake_s, slice->active_s);
  add_unknown(kind, unknown_s, IGPU_GAP_UNREAD);
  if (slice->clients->obstacle == IGPU_CLIENTS_UNREAD)
    igpu_pending_add(&kind->clients.pending, unknown_s, slice->past_share);
  else
    igpu_class_work_give_up(&kind->clients);
  kind->has_work = !isnan(awake_s);
  kind->check = kind->has_work ? IGPU_UNEXPLAINED : IGPU_UNCHECKED;
  return IGPU_ORIGIN_UNKNOWN;
}

/* The time in a slice that the clients cannot vouch for. In an overdue slice
 * one may have come and gone. Their work may be of an earlier interval if the
 * slice began in one, or if they were last read in one. */
static double ambiguous_s(const struct igpu_gt_kind *kind,
                          const struct igpu_slice *slice) {
  if (has_rested(kind, slice))
    return 0;
  if (slice->is_overdue || slice->past_share > 0)
    return fmin(awake_s_of(kind, slice),
                slice->active_s * (1 - slice->past_share));
  return slice->clients->work.span_s > slice->active_s + IGPU_OWN_READS_S
             ? IGPU_MIN(kind->clients.pending.past_s, slice->active_s)
             : 0;
}

static enum igpu_origin add_uncounted(struct igpu_gt_kind *kind,
                                      const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  const bool is_read = clients->obstacle == IGPU_CLIENTS_USABLE;
  const uint64_t end_ns = is_read ? clients->work.read_ns : slice->end_ns;
  const double slice_s =
      igpu_seconds(end_ns - IGPU_MIN(kind->until_ns, end_ns));
  kind->span_s += slice_s;
  kind->until_ns = end_ns;
  if (slice->events->open_gts & kind->clients.gts) {
    add_unread(kind, slice->active_s);
    kind->check = IGPU_UNCHECKED;
    return IGPU_ORIGIN_UNKNOWN;
  }
  add_unknown(kind, ambiguous_s(kind, slice), IGPU_GAP_UNREAD);
  const bool is_dated =
      kind->uncompared_s == 0 &&
      !(clients->work.undated_classes & kind->clients.classes);
  return is_read && is_dated ? add_clients(kind, slice, slice_s)
                             : add_unshown(kind, slice);
}

void igpu_account_add_slice(struct igpu_load_account *self,
                            const struct igpu_slice *slice) {
  const struct igpu_clients_report *clients = slice->clients;
  if (clients->obstacle != IGPU_CLIENTS_UNREAD)
    self->obstacle = clients->obstacle;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    if (clients->work.engines[c])
      self->client_engines[c] = clients->work.engines[c];
  for (unsigned i = 0; i < self->kind_count; i++) {
    struct igpu_gt_kind *kind = &self->kinds[i];
    if (!kind->until_ns)
      kind->until_ns = slice->end_ns;
    follow_rest(kind, slice);
    kind->busy_share = 0;
    kind->has_work = false;
    kind->check = IGPU_EXPLAINED;
    kind->origin = is_counted(kind, slice) ? add_counted(self, kind, slice)
                                           : add_uncounted(kind, slice);
    kind->origins |= 1U << kind->origin;
    if (!is_counted(kind, slice))
      igpu_engine_work_pause(&self->engines, slice, kind->clients.gts);
    if (clients->obstacle != IGPU_CLIENTS_USABLE)
      continue;
    kind->uncompared_s = 0;
    kind->clients.has_base |= kind->origin != IGPU_ORIGIN_UNKNOWN &&
                              !(slice->awake_gts & kind->clients.gts);
  }
}

static void end_unknown(struct igpu_gt_kind *kind,
                        const struct igpu_slice *open, double lag_s) {
  struct igpu_class_work *clients = &kind->clients;
  /* As in add_unread: the next reading comes too late for this load. */
  if (kind->origin == IGPU_ORIGIN_UNKNOWN && !clients->has_job)
    kind->span_s -= igpu_pending_new_s(&clients->pending);
  igpu_class_work_end(clients, open->end_ns, kind->span_s);
  if (clients->has_job)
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
