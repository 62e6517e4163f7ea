#include "sources/clients/charging.h"

#include "device/family.h"
#include "linux/privilege.h"
#include "model/load.h"

#include <math.h>

/* A process may get a client from a parent that was never seen. */
#define HANDOVER_S 5.0

/* Unexplained work that has only just begun waits for its client to be found.
 */
#define SEARCH_S 5.0

/* A client that has left may claim work for this long. */
#define CLAIM_NS (1500 * IGPU_NS_PER_MS)

void igpu_charging_begin(struct igpu_charging *self) {
  const bool is_rebound =
      igpu_binding_follow(&self->binding, &self->gpu->device) && self->start_ns;
  if (is_rebound)
    self->resume.past.marks.count = 0;
  if (!self->start_ns)
    self->start_ns = self->period.until_ns = igpu_now_ns();
  self->is_unsettled = false;
  IGPU_EACH_BILL (bill, &self->bills) {
    bill->is_seen = false;
    bill->is_rebound |= is_rebound;
  }
}

static struct igpu_bill *add_bill(struct igpu_charging *self,
                                  const struct igpu_sighting *seen) {
  struct igpu_bills *bills = &self->bills;
  struct igpu_bill *bill = IGPU_ARRAY_RESERVE(bills, bills->count + 1)
                               ? calloc(1, sizeof *bill)
                               : NULL;
  if (!bill)
    return NULL;
  bill->id = seen->id;
  bill->is_new = true;
  bill->is_forked = seen->is_forked;
  /* A driver that lists its clients has left none out of the last reading. */
  bill->born_ns = IGPU_MAX(
      seen->absent_ns,
      self->gpu->device.driver->lists_clients ? self->reading.at_ns : 0);
  bill->held_ns = bill->moved_ns = IGPU_MAX(bill->born_ns, self->start_ns);
  const size_t at = IGPU_ARRAY_PLACE(bills, &seen->id, igpu_bill_by_id);
  IGPU_ARRAY_INSERT(bills, at, bill);
  return bill;
}

int igpu_charging_see(struct igpu_charging *self,
                      const struct igpu_sighting *seen) {
  struct igpu_bill *const *known =
      IGPU_ARRAY_FIND(&self->bills, &seen->id, igpu_bill_by_id);
  const bool can_add = seen->info && seen->identity;
  struct igpu_bill *bill = known     ? *known
                           : can_add ? add_bill(self, seen)
                                     : NULL;
  if (!bill) {
    free(seen->identity);
    return can_add ? -ENOMEM : 0;
  }
  if (seen->identity) {
    free(bill->identity);
    bill->identity = seen->identity;
  }
  if (seen->info)
    igpu_bill_check_id(bill, seen->info, seen->absent_ns);
  if (bill->presence == IGPU_GONE)
    bill->held_ns = IGPU_MAX(bill->held_ns, seen->absent_ns);
  bill->is_seen = true;
  if (!seen->info)
    return 0;
  igpu_bill_read(bill, seen->info,
                 igpu_is_integrated(&self->gpu->device) ? IGPU_REGION_SYSTEM
                                                        : IGPU_REGION_VRAM);
  if (!known && bill->born_ns + IGPU_START_SLACK_NS < self->start_ns)
    igpu_bill_set_past_aside(bill);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    if (seen->info->classes & 1U << c)
      self->listed[c] = (unsigned)IGPU_MIN(seen->info->by_class[c].engines,
                                           (uint64_t)IGPU_MAX_ENGINES);
  return 0;
}

/* More work than its age allows was done for a process out of sight. */
static bool is_older(const struct igpu_charging *self,
                     const struct igpu_bill *bill) {
  const double age_s = igpu_seconds(self->reading.at_ns + IGPU_START_SLACK_NS) -
                       fmax(igpu_seconds(bill->born_ns) - HANDOVER_S,
                            igpu_seconds(self->start_ns));
  bool is = igpu_resume_knows(&self->resume, bill->id);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    is |= (double)bill->by_class[c].latest / self->work_per_s >
          age_s * self->listed[c];
  return is;
}

static void take_work(struct igpu_charging *self) {
  const uint64_t now_ns = self->reading.at_ns;
  IGPU_EACH_BILL (bill, &self->bills) {
    if (bill->is_new && !bill->has_past && is_older(self, bill))
      igpu_bill_set_past_aside(bill);
    bill->was_silent = bill->moved_ns < self->period.until_ns;
    if (!bill->is_seen && bill->presence == IGPU_PRESENT)
      bill->gone_ns = now_ns;
    if (bill->is_seen)
      bill->presence = IGPU_PRESENT;
    else if (bill->presence < IGPU_LEFT ||
             (bill->presence == IGPU_LEFT && now_ns - bill->gone_ns > CLAIM_NS))
      bill->presence++;
    if (bill->presence == IGPU_PRESENT || bill->is_new ||
        bill->presence == IGPU_LEAVING)
      igpu_bill_take_work(bill, self->work_per_s, now_ns);
    else
      for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
        bill->by_class[c].new_s = 0;
  }
}

/* Of the compute engines that i915 lists, the events show how many are on. The
 * clients show only whether a tile has more than one. */
static double compute_engines(const struct igpu_charging *self,
                              const struct igpu_period *period, double listed) {
  const double tiles = fmin(self->gpu->device.tile_count, listed);
  if (period->device.compute_engines)
    return period->device.compute_engines;
  double rate = 0;
  IGPU_EACH_BILL (bill, &self->bills) {
    const double span_s = bill->is_new || self->follows_break
                              ? igpu_seconds(period->until_ns - bill->held_ns)
                              : 0;
    rate += bill->by_class[IGPU_CLASS_COMPUTE].new_s /
            (span_s > 0 ? span_s : period->span_s);
  }
  rate -= self->unclaimed[IGPU_CLASS_COMPUTE].open.work_s / period->span_s;
  const double most = 1 + IGPU_MOST_UNSEEN;
  if (rate > most * tiles && rate <= most * listed)
    return listed;
  return rate <= 0 || rate > listed || self->follows_break
             ? fmax(self->period.engines[IGPU_CLASS_COMPUTE], tiles)
             : tiles;
}

static struct igpu_period period_until(const struct igpu_charging *self,
                                       const struct igpu_device_use *now) {
  const struct igpu_device *device = &self->gpu->device;
  const struct igpu_device_use *before = &self->device;
  struct igpu_period period = {
      .from_ns = self->period.until_ns,
      .until_ns = self->reading.at_ns,
      .device = *now,
      .sees_all = self->reading.sees_all,
      .hides_jobs = device->has_guc &&
                    (!device->driver->fdinfo_wakes || self->xe_hides_jobs)};
  period.device.powered_s -= before->powered_s;
  period.device.working_s -= before->working_s;
  period.device.paused_s -= before->paused_s;
  for (size_t i = 0; i < IGPU_COUNT(now->gts); i++) {
    period.device.gts[i].awake_s -= before->gts[i].awake_s;
    period.device.gts[i].uncounted_s -= before->gts[i].uncounted_s;
  }
  const double passed_s = igpu_seconds(period.until_ns - period.from_ns);
  period.span_s = fmax(
      period.device.working_s > 0 ? period.device.working_s : passed_s, 1e-3);
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    period.device.busy_s[c] -= before->busy_s[c];
    period.engines[c] = period.listed[c] =
        IGPU_MAX(IGPU_MAX(self->listed[c], now->engines[c]), 1);
  }
  if (device->driver->lists_idle_engines)
    period.engines[IGPU_CLASS_COMPUTE] =
        compute_engines(self, &period, period.engines[IGPU_CLASS_COMPUTE]);
  return period;
}

/* The device has counted only the end of a break, and so only that has energy.
 * Returns the GPU-seconds that it has not counted. */
static double charge_counters(struct igpu_charging *self) {
  const struct igpu_period *period = &self->period;
  double uncounted_s = 0;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    double new_s = 0;
    IGPU_EACH_BILL (bill, &self->bills)
      new_s += bill->by_class[c].new_s;
    if (new_s <= 0)
      continue;
    const double counted = fmin(fmax(period->device.busy_s[c], 0) / new_s, 1);
    uncounted_s += (1 - counted) * new_s / period->engines[c];
    IGPU_EACH_BILL (bill, &self->bills) {
      const double own_s = bill->by_class[c].new_s;
      igpu_claims_charge(bill, c, own_s, period);
      bill->energy.weight_s += counted * own_s / period->engines[c];
    }
  }
  return uncounted_s;
}

static void hold_until(struct igpu_bill *bill, uint64_t until_ns) {
  igpu_charge_add(&bill->charge,
                  &(struct igpu_charge){.from_ns = bill->held_ns,
                                        .until_ns = until_ns,
                                        .classes = bill->classes});
  bill->held_ns = IGPU_MAX(bill->held_ns, until_ns);
}

/* It held the GPU for as long as its last work took. No counter will show what
 * has been advanced to it. */
static void note_leaver(struct igpu_bill *bill) {
  double longest_s = 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_bill_class *own = &bill->by_class[c];
    const double work_s = fmax(own->advance_s - own->unshown_s, 0);
    longest_s = fmax(longest_s, own->rate > 0 ? work_s / own->rate : work_s);
    bill->charge.work_s[c] += work_s;
    own->unshown_s += work_s;
  }
  if (longest_s > 0)
    hold_until(bill, IGPU_MIN(bill->held_ns + (uint64_t)(longest_s * 1e9),
                              bill->gone_ns));
}

/* Memory that is active while all GTs rest says nothing of a job. */
static void note_rates(struct igpu_bill *bill,
                       const struct igpu_period *period) {
  const struct igpu_gt_use *gts = period->device.gts;
  bill->is_always_active |= bill->memory_use == IGPU_MEMORY_ACTIVE &&
                            bill->moved_ns < period->from_ns &&
                            period->device.working_s == 0 && !gts[0].is_awake &&
                            !gts[1].is_awake;
  const double age_s = igpu_seconds(period->until_ns - bill->held_ns);
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_bill_class *own = &bill->by_class[c];
    if (bill->job_classes & 1U << c)
      continue;
    const double span_s = bill->is_new ? fmax(age_s, 1e-3) : period->span_s;
    const double awake_s = igpu_gt_use_of(&period->device, c)->awake_s *
                           fmax(span_s / period->span_s, 1);
    own->rate = fmin(own->new_s / span_s, period->engines[c]);
    own->per_awake = fmin(own->new_s / fmax(awake_s, 1e-3), period->engines[c]);
  }
}

static double used_s_of(const struct igpu_charging *self) {
  double used_s = 0;
  IGPU_EACH_BILL (bill, &self->bills)
    for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
      used_s += bill->charge.used_s[c];
  return used_s;
}

static struct igpu_energy_claims energy_claims(struct igpu_charging *self) {
  return (struct igpu_energy_claims){&self->bills, self->unclaimed,
                                     &self->rest};
}

static void charge_period(struct igpu_charging *self,
                          const struct igpu_device_use *device) {
  const struct igpu_period *period = &self->period;
  igpu_resume_note_reading(&self->resume, self->reading.at_ns);
  take_work(self);
  self->period = period_until(self, device);
  self->device = *device;
  double device_s = 0, charged_s = -used_s_of(self);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    device_s += period->device.busy_s[c] / period->engines[c];
  self->lacks_client = true;
  if (self->follows_break || !self->gpu->config->accounting)
    charged_s -= charge_counters(self);
  else
    self->lacks_client =
        igpu_claims_settle(self->unclaimed, &self->bills, period);
  charged_s += used_s_of(self);
  self->balance_s += device_s - charged_s;
  self->lacks_client |= charged_s <= 0;
  self->follows_break = false;
  if (charged_s > 0)
    igpu_energy_take_back(&self->split, energy_claims(self), period);
  igpu_energy_split_note(&self->split, &self->bills, period,
                         fmax(device_s, charged_s));
  IGPU_EACH_BILL (bill, &self->bills) {
    if (bill->presence == IGPU_PRESENT)
      note_rates(bill, period);
    else if (bill->presence != IGPU_GONE)
      note_leaver(bill);
    bill->is_new = false;
  }
}

/* Without its counters, a client that has left idle has nothing to claim. */
void igpu_charging_settle(struct igpu_charging *self,
                          const struct igpu_device_use *device) {
  const struct igpu_reading *reading = &self->reading;
  self->is_unsettled = false;
  if (reading->work_per_s > 0)
    self->work_per_s = reading->work_per_s;
  if (reading->has_counters)
    charge_period(self, device);
  IGPU_EACH_BILL (bill, &self->bills) {
    if (bill->is_seen)
      hold_until(bill, reading->at_ns);
    else if (!reading->has_counters && device->is_at_rest &&
             bill->presence == IGPU_PRESENT && !bill->is_new)
      bill->presence = IGPU_GONE;
  }
}

/* Only if the energy and the clients were both read after the last work. */
void igpu_charging_split_energy(struct igpu_charging *self,
                                const struct igpu_device_use *device) {
  if (device->working_s == self->device.working_s &&
      device->energy_ns >= self->split.worked_ns)
    igpu_energy_split(&self->split, device, energy_claims(self));
}

void igpu_charging_pay_energy(struct igpu_charging *self, bool is_last) {
  igpu_energy_pay(&self->split, energy_claims(self), &self->period, is_last);
}

void igpu_charging_give_up(struct igpu_charging *self, bool is_all) {
  double waiting_s = 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_unclaimed *own = &self->unclaimed[c];
    if (is_all)
      igpu_pool_take(&own->open, INFINITY, &self->rest);
    if (is_all || own->unseen_for_s == 0 || own->unseen_for_s >= SEARCH_S)
      igpu_pool_take(&own->unseen, INFINITY, &self->rest);
    if (self->period.engines[c] > 0)
      waiting_s +=
          (own->open.work_s + own->unseen.work_s) / self->period.engines[c];
  }
  self->rest_s = fmax(self->rest_s, self->balance_s - waiting_s);
}

void igpu_charging_break(struct igpu_charging *self) {
  self->is_unsettled = false;
  self->follows_break = true;
  self->balance_s += used_s_of(self);
  igpu_claims_break(self->unclaimed, &self->bills, &self->period);
  self->balance_s -= used_s_of(self);
  igpu_charging_give_up(self, true);
}

void igpu_charging_end(struct igpu_charging *self,
                       const struct igpu_reading *reading) {
  self->reading = *reading;
  self->is_unsettled = true;
}

void igpu_charging_init(struct igpu_charging *self,
                        const struct igpu_gpu *gpu) {
  *self = (struct igpu_charging){.gpu = gpu,
                                 .xe_hides_jobs = igpu_kernel_predates(6, 15),
                                 .follows_break = true,
                                 .work_per_s = INFINITY};
}

void igpu_charging_release(struct igpu_charging *self) {
  IGPU_EACH_BILL (bill, &self->bills)
    igpu_bill_free(bill);
  free(self->bills.items);
  free(self->split.held.items);
  igpu_resume_release(&self->resume);
}
