#include "sources/clients/claims.h"

#include "model/load.h"

#include <math.h>

/* A client must have shown nothing for this long to be taken to have a job. */
#define SHORTEST_JOB_NS (900 * IGPU_NS_PER_MS)

/* A search of /proc finds any client within this time. */
#define LONGEST_SEARCH_S 30.0

/* In a longer period, other clients may have come and gone. */
#define LONGEST_PERIOD_S 2.5

/* The device and the clients are not read at one instant, and a GT also wakes
 * for a moment when a client closes. */
#define SLIGHT_S 0.02

/* One class in one period. */
struct round {
  const struct igpu_bills *bills;
  const struct igpu_period *period;
  const struct igpu_gt_use *gts;
  struct igpu_unclaimed *unclaimed;
  bool is_alone;         /* the GPU has had one client */
  bool is_last;          /* before the looks stop */
  unsigned open_classes; /* those with work that waits for a job's owner */
  enum igpu_class class;
  double earlier_s; /* that was open before this period */
  double excess_s;  /* of the device over the counters */
};

double igpu_pool_take(struct igpu_pool *pool, double work_s,
                      struct igpu_energy_claim *energy) {
  const double taken_s = fmin(work_s, pool->work_s);
  if (taken_s <= 0)
    return 0;
  const double part = taken_s / pool->work_s;
  energy->joules += part * pool->energy.joules;
  energy->weight_s += part * pool->energy.weight_s;
  pool->energy.joules *= 1 - part;
  pool->energy.weight_s *= 1 - part;
  pool->work_s -= taken_s;
  return taken_s;
}

void igpu_claims_charge(struct igpu_bill *bill, enum igpu_class class,
                        double work_s, const struct igpu_period *period) {
  bill->charge.used_s[class] += work_s / period->engines[class];
  bill->by_class[class].interval_s += work_s;
}

/* The client's counter will have this work too, if it is ever read again. */
static double advance(const struct round *round, struct igpu_bill *bill,
                      double work_s) {
  work_s = igpu_pool_take(&round->unclaimed->open, work_s, &bill->energy);
  igpu_claims_charge(bill, round->class, work_s, round->period);
  bill->by_class[round->class].advance_s += work_s;
  return work_s;
}

static bool is_silent(const struct round *round, const struct igpu_bill *bill) {
  return bill->moved_ns < round->period->until_ns;
}

static bool has_job(const struct round *round, const struct igpu_bill *bill) {
  return bill->presence == IGPU_PRESENT &&
         bill->job_classes & 1U << round->class;
}

bool igpu_claims_may_hide_job(const struct igpu_bill *bill,
                              const struct igpu_gt_use *gts,
                              const struct igpu_period *period) {
  return period->hides_jobs && gts->is_awake &&
         bill->presence == IGPU_PRESENT && bill->classes & gts->classes &&
         bill->memory_use != IGPU_MEMORY_INACTIVE;
}

static bool may_have_job(const struct round *round,
                         const struct igpu_bill *bill) {
  return bill->classes & 1U << round->class &&
         igpu_claims_may_hide_job(bill, round->gts, round->period);
}

/* The class of a job that no event has counted. */
static enum igpu_class guess_class(const struct round *round,
                                   const struct igpu_bill *bill) {
  static const enum igpu_class likeliest[] = {
      IGPU_CLASS_COMPUTE, IGPU_CLASS_RENDER, IGPU_CLASS_VIDEO};
  if (round->open_classes & round->gts->classes)
    return (enum igpu_class)__builtin_ctz(round->open_classes &
                                          round->gts->classes);
  if (bill->worked_classes)
    return bill->last_class;
  for (size_t i = 0; i < IGPU_COUNT(likeliest); i++)
    if (bill->classes & round->gts->classes & 1U << likeliest[i])
      return likeliest[i];
  return IGPU_CLASS_COUNT;
}

static bool may_have_uncounted_job(const struct round *round,
                                   const struct igpu_bill *bill) {
  return !round->gts->is_counted && may_have_job(round, bill) &&
         is_silent(round, bill) && !bill->is_always_active;
}

/* What all clients are known to have done on the class's kind of GT. */
struct gt_work {
  double work_s;
  unsigned working_leavers;
  bool has_candidate; /* for a job that no event counts */
};

static struct gt_work gt_work(const struct round *round) {
  struct gt_work sum = {0};
  IGPU_EACH_BILL (bill, round->bills) {
    double rate = 0;
    for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
      if (!(round->gts->classes & 1U << c))
        continue;
      const bool runs =
          bill->presence == IGPU_PRESENT && bill->job_classes >> c & 1;
      sum.work_s +=
          bill->by_class[c].new_s + (runs ? round->gts->uncounted_s : 0);
      rate += bill->by_class[c].rate;
    }
    sum.has_candidate |= may_have_uncounted_job(round, bill);
    sum.working_leavers += bill->presence == IGPU_LEAVING && rate > 0;
  }
  return sum;
}

/* A client that is alone, and whose job has just shown, has had its next one
 * for the time awake that is left. */
static double next_job_s(const struct round *round,
                         const struct igpu_bill *bill, double known_s) {
  const double new_s = bill->by_class[round->class].new_s;
  const struct igpu_gt_use *gts = round->gts;
  if (!may_have_job(round, bill) || gts->is_counted || !gts->is_timed ||
      bill->memory_use != IGPU_MEMORY_ACTIVE || !bill->was_silent ||
      bill->is_new || new_s <= 0 || known_s > new_s)
    return 0;
  return fmax(gts->uncounted_s - fmax(new_s - round->earlier_s, 0), 0);
}

/* Where the events do not tell, the time awake does. A client that left worked
 * on as before: for the time awake that the others do not explain at least, and
 * for all of it at most. A job keeps its GT awake. */
static double estimate_s(const struct round *round) {
  const struct igpu_gt_use *gts = round->gts;
  const struct gt_work known = gt_work(round);
  const double spare_s =
      gts->is_timed ? fmax(gts->uncounted_s - known.work_s, 0) : 0;
  const bool is_one_clients =
      spare_s > fmin(SLIGHT_S, IGPU_FULL * round->period->span_s) &&
      !known.working_leavers && round->period->sees_all && known.work_s == 0;
  double sure_s = 0;
  bool has_candidate = false;
  IGPU_EACH_BILL (bill, round->bills) {
    const bool is_leaving = bill->presence == IGPU_LEAVING;
    const double per_awake = bill->by_class[round->class].per_awake;
    const double rate = bill->by_class[round->class].rate;
    sure_s += next_job_s(round, bill, known.work_s);
    if (is_leaving && known.working_leavers)
      sure_s +=
          (fmin(per_awake * gts->uncounted_s, rate * round->period->span_s) +
           per_awake * spare_s / known.working_leavers) /
          2;
    else if (has_job(round, bill) && !gts->is_counted)
      sure_s += rate * gts->uncounted_s;
    else if (known.has_candidate ? may_have_uncounted_job(round, bill)
                                 : is_leaving)
      has_candidate |= guess_class(round, bill) == round->class;
  }
  return sure_s + (has_candidate && is_one_clients ? spare_s : 0);
}

/* Counters that rise by more than the device show work that it has counted
 * before, and get the energy of that time. */
static void compare(struct round *round) {
  struct igpu_unclaimed *self = round->unclaimed;
  const struct igpu_period *period = round->period;
  const double engines = period->engines[round->class];
  double new_s = 0, late_s = 0;
  IGPU_EACH_BILL (bill, round->bills) {
    new_s += bill->by_class[round->class].new_s;
    if (bill->is_new && bill->held_ns < period->from_ns)
      late_s += bill->by_class[round->class].new_s;
  }
  const double device_s = period->device.busy_s[round->class];
  const double repaid_s = fmin(fmax(device_s, 0), self->lead_s);
  struct igpu_energy_claim energy = {0};
  double old_s = igpu_pool_take(&self->unseen, late_s, &energy);
  if (old_s > 0)
    self->unseen_rate = 0;
  const double excess_s = fmax(device_s, 0) - repaid_s - (new_s - old_s);
  double owed_s = fmax(-excess_s, 0);
  owed_s -= igpu_pool_take(&self->open, owed_s, &energy);
  owed_s -= igpu_pool_take(&self->unseen, owed_s, &energy);
  old_s += fmax(-excess_s, 0) - owed_s;
  energy.weight_s += (new_s - old_s) / engines;
  IGPU_EACH_BILL (bill, round->bills) {
    const double own_s = bill->by_class[round->class].new_s;
    if (own_s <= 0)
      continue;
    igpu_claims_charge(bill, round->class, own_s, period);
    bill->energy.joules += energy.joules * own_s / new_s;
    bill->energy.weight_s += energy.weight_s * own_s / new_s;
  }
  round->excess_s = fmax(excess_s, 0);
  const double assumed_s =
      round->gts->is_current ? 0 : fmax(estimate_s(round) - round->excess_s, 0);
  self->lead_s = round->gts->is_current && device_s > 0
                     ? 0
                     : self->lead_s - repaid_s + owed_s + assumed_s;
  round->excess_s += assumed_s;
  self->open.work_s += round->excess_s;
  self->open.energy.weight_s += round->excess_s / engines;
}

/* For how long its first job may have run in a parent that was never seen. */
static double inherited_s(const struct igpu_bill *bill) {
  return bill->is_forked && !bill->worked_classes ? LONGEST_PERIOD_S : 0;
}

/* How much of the open work may be of clients that are still there. */
struct rivals {
  double job_s;    /* of their known jobs, in this period */
  double silent_s; /* the longest for which another has shown nothing */
  double newest_s; /* the same among those that have just come */
  double oldest_s; /* the longest for which another may have had a job */
  bool is_active;  /* one of those, by the kernel's word */
  bool has_next;   /* one's job has just shown, and its next may have begun */
};

static struct rivals rivals_of(const struct round *round) {
  const struct igpu_period *period = round->period;
  struct rivals rivals = {0};
  IGPU_EACH_BILL (bill, round->bills) {
    rivals.has_next |= may_have_job(round, bill) && bill->was_silent &&
                       bill->by_class[round->class].new_s > 0;
    if (has_job(round, bill)) {
      rivals.job_s += bill->by_class[round->class].rate * period->span_s;
    } else if (may_have_job(round, bill) && !bill->job_classes &&
               is_silent(round, bill)) {
      const double silent_s = igpu_seconds(period->until_ns - bill->moved_ns);
      rivals.silent_s = fmax(rivals.silent_s, silent_s);
      rivals.oldest_s = fmax(rivals.oldest_s,
                             silent_s + (bill->is_new ? 0 : inherited_s(bill)));
      if (bill->is_new)
        rivals.newest_s = fmax(rivals.newest_s, silent_s);
      rivals.is_active |= bill->memory_use == IGPU_MEMORY_ACTIVE;
    }
  }
  return rivals;
}

/* By their last rates. Where others may have done some of the work, none gets
 * more than its rate would give. A newcomer's job is taken to have started at
 * once: looks were spaced for the leaver, so it can better bear an error. */
static void pay_working_leavers(struct round *round, struct rivals rivals) {
  const struct igpu_period *period = round->period;
  const struct igpu_unclaimed *self = round->unclaimed;
  double rate = 0;
  IGPU_EACH_BILL (bill, round->bills)
    if (bill->presence == IGPU_LEAVING)
      rate += bill->by_class[round->class].rate;
  if (rate <= 0)
    return;
  const bool is_sole = period->sees_all && period->span_s <= LONGEST_PERIOD_S &&
                       self->unseen_rate == 0 && !rivals.is_active &&
                       rivals.newest_s == 0 &&
                       !(rivals.silent_s > 0 && self->full_for_s > 0);
  const double started_s =
      fmax(rivals.is_active ? fmin(rivals.silent_s, round->excess_s) / 2 : 0,
           rivals.newest_s);
  const double theirs_s =
      is_sole ? fmin(self->open.work_s - rivals.job_s,
                     (period->span_s + LONGEST_PERIOD_S) *
                         period->engines[round->class])
              : fmin(round->excess_s - rivals.job_s - started_s -
                         self->unseen_rate * period->span_s,
                     rate * period->span_s);
  IGPU_EACH_BILL (bill, round->bills)
    if (bill->presence == IGPU_LEAVING)
      round->excess_s -= advance(
          round, bill, theirs_s * bill->by_class[round->class].rate / rate);
}

/* For how long a client that left without showing work may have had a job. */
static double silence_s(const struct round *round, const struct igpu_bill *bill,
                        bool was_job) {
  const bool has_left = bill->presence == IGPU_LEAVING ||
                        (bill->presence == IGPU_LEFT && was_job &&
                         bill->by_class[round->class].advance_s == 0);
  double rate = 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    rate += bill->by_class[c].rate;
  return has_left && bill->classes && (rate == 0 || round->is_alone)
             ? igpu_seconds(bill->gone_ns - bill->moved_ns)
             : 0;
}

/* Those that were silent for long enough get what cannot be of those that stay.
 * If the engine is still full, that becomes clear only when another is found.
 */
static void pay_silent_leavers(struct round *round, struct rivals rivals) {
  const struct igpu_period *period = round->period;
  const struct igpu_unclaimed *self = round->unclaimed;
  const double excess_s = fmax(round->excess_s - rivals.job_s, 0);
  const bool was_job = self->full_for_s > 0;
  if (!period->sees_all || (!was_job && (self->unseen_rate > 0 ||
                                         period->span_s > LONGEST_PERIOD_S)))
    return;
  const bool goes_on = excess_s >= IGPU_FULL * period->span_s;
  const double open_s = self->open.work_s - rivals.job_s;
  const double age_s = goes_on ? open_s * period->span_s / excess_s
                               : open_s / period->engines[round->class];
  if (goes_on && round->gts->is_awake &&
      (rivals.silent_s == 0 || rivals.oldest_s >= IGPU_FULL * age_s))
    return;
  double least_s = 0, since_s = 0; /* the second: of work since it left */
  IGPU_EACH_BILL (bill, round->bills)
    if (silence_s(round, bill, was_job) > least_s) {
      least_s = silence_s(round, bill, was_job);
      since_s = goes_on ? igpu_seconds(period->until_ns - bill->gone_ns) : 0;
    }
  least_s = IGPU_FULL * fmin(least_s, age_s);
  const double rivals_s =
      rivals.has_next ? excess_s : fmin(rivals.silent_s, excess_s + since_s);
  const double theirs_s = open_s - fmax(rivals_s, since_s);
  if (theirs_s <= SLIGHT_S)
    return;
  unsigned count = 0;
  IGPU_EACH_BILL (bill, round->bills)
    count += silence_s(round, bill, was_job) > least_s;
  IGPU_EACH_BILL (bill, round->bills) {
    const double own_s = silence_s(round, bill, was_job);
    const double most_s = own_s * period->engines[round->class] +
                          (was_job ? inherited_s(bill) : 0);
    if (own_s > least_s)
      advance(round, bill, fmin(theirs_s / count, most_s));
  }
  round->excess_s = fmin(round->excess_s, self->open.work_s);
}

/* How likely a client is to have a job that has just been noticed; 0 for not.
 */
static unsigned job_rank(const struct round *round,
                         const struct igpu_bill *bill) {
  if (!may_have_job(round, bill) || has_job(round, bill) ||
      bill->by_class[round->class].new_s > 0)
    return 0;
  if (bill->worked_classes & 1U << round->class)
    return 3;
  return is_silent(round, bill) && !bill->job_classes ? 2 : 1;
}

/* Without the kernel's word, the job may be of a client that is still to be
 * found. */
static bool is_believed(const struct round *round,
                        const struct igpu_bill *bill) {
  if (igpu_bill_is_active(bill))
    return round->period->until_ns - bill->moved_ns >= SHORTEST_JOB_NS;
  return round->gts->is_counted &&
         (round->is_last || round->unclaimed->full_for_s >= LONGEST_SEARCH_S);
}

/* Only if there is an engine for each client that may have a job. Otherwise the
 * work waits for a counter. */
static void start_jobs(struct round *round) {
  const struct igpu_period *period = round->period;
  unsigned best = 1, count = 0;
  IGPU_EACH_BILL (bill, round->bills) {
    const unsigned rank = job_rank(round, bill);
    count = rank > best ? 1 : count + (rank == best);
    best = IGPU_MAX(best, rank);
  }
  if (!count || round->excess_s < IGPU_FULL * count * period->span_s)
    return;
  const double each_s = round->unclaimed->open.work_s / count;
  const double rate =
      (unsigned)(round->excess_s / period->span_s / count + 0.5);
  IGPU_EACH_BILL (bill, round->bills) {
    const double longest_s =
        igpu_seconds(period->until_ns - bill->moved_ns) +
        (bill->worked_classes ? LONGEST_PERIOD_S : inherited_s(bill));
    if (job_rank(round, bill) != best || !is_believed(round, bill))
      continue;
    round->excess_s -= advance(round, bill, fmin(each_s, rate * longest_s));
    bill->job_classes |= 1U << round->class;
    bill->guessed_classes |= (unsigned)!round->gts->is_counted << round->class;
    bill->by_class[round->class].rate = rate;
    bill->by_class[round->class].per_awake = rate;
  }
}

/* It has ended if its engine has done nothing. Without events, a GT at rest
 * tells that, whatever the client's memory says. */
static void continue_job(struct round *round, struct igpu_bill *bill) {
  const double work_s = advance(
      round, bill, bill->by_class[round->class].rate * round->period->span_s);
  round->excess_s -= work_s;
  if ((work_s == 0 && bill->memory_use != IGPU_MEMORY_ACTIVE) ||
      !(round->gts->is_counted || round->gts->is_awake))
    bill->job_classes &= ~(1U << round->class);
}

/* The most of the open work that some client may still come to claim. */
static double claimable_s(const struct round *round) {
  const bool is_job = round->unclaimed->full_for_s > 0 &&
                      round->unclaimed->full_for_s <= IGPU_LONGEST_JOB_S;
  double most_s = 0;
  IGPU_EACH_BILL (bill, round->bills) {
    if (is_job && (job_rank(round, bill) || silence_s(round, bill, true) > 0))
      return INFINITY;
    if (may_have_job(round, bill) &&
        ((is_silent(round, bill) && round->excess_s > 0) ||
         bill->by_class[round->class].new_s > 0))
      most_s = round->period->span_s * round->period->engines[round->class];
  }
  return round->period->sees_all ? most_s : 0;
}

/* A client that is found late may have had its job from the start. */
static void reopen(const struct round *round) {
  struct igpu_unclaimed *self = round->unclaimed;
  IGPU_EACH_BILL (bill, round->bills)
    if (bill->is_new && may_have_job(round, bill) && is_silent(round, bill) &&
        bill->moved_ns < round->period->from_ns && self->full_for_s > 0)
      self->open.work_s += igpu_pool_take(
          &self->unseen, igpu_seconds(round->period->from_ns - bill->moved_ns),
          &self->open.energy);
}

static bool settle_class(struct round *round) {
  struct igpu_unclaimed *self = round->unclaimed;
  const struct igpu_period *period = round->period;
  round->earlier_s = self->open.work_s;
  compare(round);
  reopen(round);
  const struct rivals rivals = rivals_of(round);
  pay_working_leavers(round, rivals);
  pay_silent_leavers(round, rivals);
  IGPU_EACH_BILL (bill, round->bills)
    if (has_job(round, bill))
      continue_job(round, bill);
  if (period->sees_all && self->full_for_s > 0)
    start_jobs(round);
  const bool is_full =
      period->sees_all && round->excess_s >= IGPU_FULL * period->span_s;
  self->full_for_s = is_full ? self->full_for_s + period->span_s : 0;

  const double unseen_s =
      igpu_pool_take(&self->open, self->open.work_s - claimable_s(round),
                     &self->unseen.energy);
  self->unseen.work_s += unseen_s;
  const bool has_unseen = unseen_s > IGPU_IDLE_SHARE * period->span_s;
  self->unseen_rate =
      has_unseen ? fmin(unseen_s, fmax(round->excess_s, 0)) / period->span_s
                 : 0;
  self->unseen_for_s = has_unseen ? self->unseen_for_s + period->span_s : 0;
  return round->excess_s > SLIGHT_S * period->span_s;
}

/* Time awake has no class. The one that a counter shows replaces the guess. */
static void correct_guesses(struct igpu_unclaimed *classes,
                            const struct igpu_bill *bill,
                            const struct igpu_period *period) {
  const struct igpu_gt_use *gts =
      igpu_gt_use_of(&period->device, bill->last_class);
  if (gts->is_counted || !bill->was_silent || bill->moved_ns < period->until_ns)
    return;
  struct igpu_unclaimed *right = &classes[bill->last_class];
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_unclaimed *wrong = &classes[c];
    if (wrong == right || !(gts->classes & 1U << c))
      continue;
    right->open.work_s +=
        igpu_pool_take(&wrong->open, INFINITY, &right->open.energy);
    right->lead_s += wrong->lead_s;
    wrong->lead_s = wrong->full_for_s = 0;
  }
}

bool igpu_claims_settle(struct igpu_unclaimed *classes,
                        const struct igpu_bills *bills,
                        const struct igpu_period *period) {
  bool has_excess = false;
  unsigned open_classes = 0, clients = 0;
  IGPU_EACH_BILL (bill, bills) {
    clients += bill->presence != IGPU_GONE;
    correct_guesses(classes, bill, period);
  }
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    open_classes |= (unsigned)(classes[c].full_for_s > 0 ||
                               classes[c].open.work_s > SLIGHT_S)
                    << c;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++)
    has_excess |=
        settle_class(&(struct round){.bills = bills,
                                     .period = period,
                                     .gts = igpu_gt_use_of(&period->device, c),
                                     .unclaimed = &classes[c],
                                     .open_classes = open_classes,
                                     .is_alone = clients == 1,
                                     .class = c});
  return has_excess;
}

void igpu_claims_break(struct igpu_unclaimed *classes,
                       const struct igpu_bills *bills,
                       const struct igpu_period *period) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    if (classes[c].full_for_s > 0)
      start_jobs(&(struct round){
          .bills = bills,
          .period = period,
          .gts = igpu_gt_use_of(&period->device, c),
          .unclaimed = &classes[c],
          .is_last = true,
          .class = c,
          .excess_s = period->span_s *
                      fmax(classes[c].open.work_s / classes[c].full_for_s, 1)});
    classes[c].full_for_s = 0;
  }
}
