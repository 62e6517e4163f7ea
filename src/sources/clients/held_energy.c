#include "sources/clients/held_energy.h"

#include <math.h>

/* Joules wait this long for a client whose memory does not prove a job. */
#define LONGEST_DOUBT_S 120.0

static uint64_t before_ns(uint64_t time_ns, double seconds) {
  return time_ns - (uint64_t)fmin(fmax(seconds, 0) * 1e9, (double)time_ns);
}

static double overlap_s(const struct igpu_energy_span *span, uint64_t from_ns) {
  return igpu_seconds(
      span->until_ns -
      IGPU_MIN(IGPU_MAX(span->from_ns, from_ns), span->until_ns));
}

/* A job keeps its GT awake, so after a rest it is no older than the time awake.
 */
static uint64_t hiding_since_ns(const struct igpu_bill *bill,
                                const struct igpu_period *period) {
  uint64_t since_ns = UINT64_MAX;
  for (size_t i = 0; i < IGPU_COUNT(period->device.gts); i++) {
    const struct igpu_gt_use *gts = &period->device.gts[i];
    if (gts->is_counted || !igpu_claims_may_hide_job(bill, gts, period))
      continue;
    const bool goes_on =
        bill->hiding_ns && gts->awake_s >= IGPU_FULL * period->span_s;
    since_ns =
        IGPU_MIN(since_ns, goes_on ? bill->hiding_ns
                                   : before_ns(period->until_ns, gts->awake_s));
  }
  return since_ns == UINT64_MAX ? 0 : since_ns;
}

bool igpu_held_energy_watch(const struct igpu_bills *bills,
                            const struct igpu_period *period) {
  bool may_hide = false;
  IGPU_EACH_BILL (bill, bills) {
    bill->hiding_ns =
        bill->moved_ns < period->until_ns ? hiding_since_ns(bill, period) : 0;
    may_hide |= bill->hiding_ns && !bill->job_classes;
  }
  return may_hide;
}

/* Gives the bill a weight, if only 0, in the newest `count` spans. */
static bool extend(struct igpu_bill *bill, size_t count) {
  struct igpu_weights *weights = &bill->held_weights;
  if (!IGPU_ARRAY_RESERVE(weights, count))
    return false;
  while (weights->count < count)
    weights->items[weights->count++] = 0;
  return true;
}

static double weight_in(const struct igpu_bill *bill, size_t index) {
  const struct igpu_weights *own = &bill->held_weights;
  return index < own->count ? own->items[index] : 0;
}

bool igpu_held_energy_add(struct igpu_held_energy *self,
                          const struct igpu_bills *bills,
                          struct igpu_energy_span span) {
  bool has_room = IGPU_ARRAY_RESERVE(self, self->count + 1);
  IGPU_EACH_BILL (bill, bills) {
    struct igpu_weights *own = &bill->held_weights;
    if (own->count || bill->energy.weight_s > 0)
      has_room &= IGPU_ARRAY_RESERVE(own, own->count + 1);
  }
  if (!has_room)
    return false;
  IGPU_EACH_BILL (bill, bills) {
    const double weight_s = span.weight_s > 0 ? bill->energy.weight_s : 0;
    if (bill->held_weights.count || weight_s > 0)
      IGPU_ARRAY_INSERT(&bill->held_weights, 0, weight_s);
    bill->energy.weight_s -= weight_s;
  }
  IGPU_ARRAY_INSERT(self, 0, span);
  return true;
}

bool igpu_held_energy_add_pool(struct igpu_held_energy *self,
                               const struct igpu_bills *bills,
                               const struct igpu_pool *pool,
                               uint64_t until_ns) {
  return igpu_held_energy_add(
      self, bills,
      (struct igpu_energy_span){.from_ns = before_ns(until_ns, pool->work_s),
                                .until_ns = until_ns,
                                .idle_j = pool->energy.joules});
}

/* The number of spans that end after that time. */
static size_t count_since(const struct igpu_held_energy *self,
                          uint64_t since_ns) {
  size_t count = 0;
  while (count < self->count && self->items[count].until_ns > since_ns)
    count++;
  return count;
}

/* The time in which a job ran was not idle. */
static void count_as_work(struct igpu_energy_span *span, uint64_t from_ns) {
  const double ran_s = overlap_s(span, from_ns);
  const double joules =
      ran_s > 0 ? span->idle_j * (ran_s / overlap_s(span, 0)) : 0;
  span->work_j += joules;
  span->idle_j -= joules;
}

/* The job is taken to have had one engine until now. */
static void place_job(struct igpu_held_energy *self,
                      struct igpu_energy_span *open, struct igpu_bill *bill,
                      const struct igpu_period *period) {
  const uint64_t end_ns = period->until_ns;
  const uint64_t start_ns =
      IGPU_MAX(bill->hiding_ns, before_ns(end_ns, bill->shown_s));
  count_as_work(open, start_ns);
  const size_t count = count_since(self, start_ns);
  if (!count || start_ns >= end_ns || !extend(bill, count))
    return;
  const double load = fmin(bill->shown_s / period->engines[bill->last_class] /
                               igpu_seconds(end_ns - start_ns),
                           1);
  for (size_t i = 0; i < count; i++) {
    struct igpu_energy_span *span = &self->items[i];
    double *weight_s = &bill->held_weights.items[i];
    const double more_s = fmax(load * overlap_s(span, start_ns) - *weight_s, 0);
    *weight_s += more_s;
    span->weight_s += more_s;
    count_as_work(span, start_ns);
  }
  bill->energy.weight_s =
      fmin(bill->energy.weight_s,
           load * igpu_seconds(end_ns - IGPU_MIN(open->from_ns, end_ns)));
}

/* The weight that a span lacks for a job that is sure to be running. Memory
 * that has been active all along proves nothing. */
static double lacking_s(const struct igpu_held_energy *self, size_t index,
                        const struct igpu_bill *bill) {
  if (!bill->hiding_ns || !igpu_bill_is_active(bill) || !bill->was_inactive)
    return 0;
  return fmax(overlap_s(&self->items[index], bill->hiding_ns) -
                  weight_in(bill, index),
              0);
}

/* A job that left with its client will never show. Its weight is nobody's. */
static void place_lost_job(struct igpu_held_energy *self,
                           const struct igpu_bill *bill) {
  for (size_t i = 0; i < self->count; i++)
    self->items[i].weight_s += lacking_s(self, i, bill);
}

void igpu_held_energy_place(struct igpu_held_energy *self,
                            struct igpu_energy_span *open,
                            const struct igpu_bills *bills,
                            const struct igpu_period *period) {
  IGPU_EACH_BILL (bill, bills)
    if (bill->hiding_ns && bill->moved_ns == period->until_ns)
      place_job(self, open, bill, period);
    else if (bill->presence == IGPU_LEAVING)
      place_lost_job(self, bill);
}

/* Takes the bill's part out of a span, and leaves that of jobs to come. */
static void pay(struct igpu_energy_span *span, struct igpu_bill *bill,
                double weight_s, double coming_s) {
  const double all_s = fmax(span->weight_s, weight_s) + coming_s;
  const double joules = span->work_j * (weight_s / all_s);
  bill->energy.joules += joules;
  span->work_j -= joules;
  span->weight_s -= weight_s;
}

/* Pays all clients if the span `is_due`, or else those that have left. */
static void pay_span(struct igpu_held_energy *self, size_t index,
                     const struct igpu_bills *bills, bool is_due) {
  double coming_s = 0;
  IGPU_EACH_BILL (bill, bills)
    coming_s += lacking_s(self, index, bill);
  IGPU_EACH_BILL (bill, bills)
    if (weight_in(bill, index) > 0 &&
        (is_due || bill->presence != IGPU_PRESENT))
      pay(&self->items[index], bill, weight_in(bill, index), coming_s);
}

/* Active memory tells of a job if it was seen to turn active, or if the client
 * has come since the start and has yet to show any work. */
static double longest_wait_s(const struct igpu_bill *bill) {
  return igpu_bill_is_active(bill) &&
                 (bill->was_inactive || bill->moved_ns == bill->born_ns)
             ? IGPU_LONGEST_JOB_S
             : LONGEST_DOUBT_S;
}

/* The number of spans that a job may still claim. */
static size_t count_waiting(const struct igpu_held_energy *self,
                            const struct igpu_bills *bills, uint64_t now_ns) {
  uint64_t since_ns = UINT64_MAX;
  IGPU_EACH_BILL (bill, bills) {
    const uint64_t earliest_ns = before_ns(now_ns, longest_wait_s(bill));
    if (bill->hiding_ns)
      since_ns = IGPU_MIN(since_ns, IGPU_MAX(bill->hiding_ns, earliest_ns));
  }
  const size_t most = IGPU_MOST_HELD_WEIGHTS / IGPU_MAX(bills->count, 1);
  return IGPU_MIN(count_since(self, since_ns), most);
}

static void keep_newest(struct igpu_weights *weights, size_t count) {
  weights->count = IGPU_MIN(weights->count, count);
  if (!weights->count) {
    free(weights->items);
    *weights = (struct igpu_weights){0};
  }
}

double igpu_held_energy_release(struct igpu_held_energy *self,
                                const struct igpu_bills *bills,
                                const struct igpu_period *period,
                                bool is_last) {
  const size_t kept =
      is_last ? 0 : count_waiting(self, bills, period->until_ns);
  size_t with_leavers = 0;
  IGPU_EACH_BILL (bill, bills)
    if (bill->presence != IGPU_PRESENT)
      with_leavers = IGPU_MAX(with_leavers, bill->held_weights.count);
  for (size_t i = 0; i < IGPU_MIN(with_leavers, kept); i++)
    pay_span(self, i, bills, false);
  double rest_j = 0;
  for (size_t i = kept; i < self->count; i++) {
    pay_span(self, i, bills, true);
    rest_j += self->items[i].work_j + self->items[i].idle_j;
  }
  self->count = kept;
  IGPU_EACH_BILL (bill, bills)
    keep_newest(&bill->held_weights, bill->presence == IGPU_PRESENT ? kept : 0);
  return rest_j;
}
