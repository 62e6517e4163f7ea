#include "sources/clients/energy_split.h"

#include <math.h>

/* Time with less use than this is idle in proportion. */
#define LEAST_SHARE 0.05

/* For how long a working GPU's joules wait for its work to show. */
#define LONGEST_WAIT_S 2.5

/* A GT stays awake for less than this after its work. */
#define SHORTEST_HELD_S 0.25

/* Less time does not tell the power. */
#define SHORTEST_IDLE_S 0.05

void igpu_energy_split_note(struct igpu_energy_split *self,
                            const struct igpu_bills *bills,
                            const struct igpu_period *period, double used_s) {
  igpu_held_energy_place(&self->held, &self->open, bills, period);
  self->may_hide_job = igpu_held_energy_watch(bills, period);
  const double working_s =
      fmax(period->device.working_s + period->device.paused_s,
           fmin(used_s, period->device.powered_s));
  if (period->device.working_s > 0)
    self->worked_ns = period->until_ns;
  /* A job may show its work later. */
  self->working_s +=
      used_s > 0 ? fmin(working_s, used_s / LEAST_SHARE) : working_s;
}

/* Returns the weight that the claim had. */
static double pay(struct igpu_energy_claim *claim, double joules_per_s) {
  const double weight_s = claim->weight_s;
  if (joules_per_s >= 0) {
    claim->joules += joules_per_s * weight_s;
    claim->weight_s = 0;
  }
  return weight_s;
}

/* With a negative price, only sums the weights. */
static double pay_all(struct igpu_energy_claims claims, double joules_per_s) {
  double weight_s = pay(claims.rest, joules_per_s);
  IGPU_EACH_BILL (bill, claims.bills)
    weight_s += pay(&bill->energy, joules_per_s);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    weight_s += pay(&claims.classes[c].open.energy, joules_per_s) +
                pay(&claims.classes[c].unseen.energy, joules_per_s);
  return weight_s;
}

/* An idle card is not read, so its joules come with those of the next work. The
 * idle time gets them at the idle power, and at most in proportion. */
void igpu_energy_split(struct igpu_energy_split *self,
                       const struct igpu_device_use *device,
                       struct igpu_energy_claims claims) {
  if (device->energy_ns != self->read_ns)
    self->read_powered_s = device->powered_s;
  self->read_ns = device->energy_ns;
  const double joules = device->energy_j.count - self->split_j;
  if (!device->energy_j.known || joules <= 0)
    return;
  const bool has_work = self->working_s > 0 && pay_all(claims, -1) > 0;
  if (!has_work && !device->has_stopped && self->working_s < LONGEST_WAIT_S)
    return;
  const double powered_s = self->read_powered_s - self->powered_s;
  const double idle_s = fmax(powered_s - self->working_s, 0);
  double idle_j = joules;
  if (has_work)
    idle_j = idle_s > 0 ? joules * idle_s / powered_s : 0;
  if (has_work && self->idle_w > 0)
    idle_j = fmin(idle_j, self->idle_w * idle_s);
  if (self->working_s == 0 && idle_s >= SHORTEST_IDLE_S)
    self->idle_w = joules / idle_s;
  if (has_work && powered_s > 0)
    self->work_w = joules / powered_s;
  *(self->may_hide_job ? &self->open.idle_j : &claims.rest->joules) += idle_j;
  self->open.until_ns = device->energy_ns;
  self->open.work_j += fmax(joules - idle_j, 0);
  self->split_j = device->energy_j.count;
  self->powered_s = self->read_powered_s;
  self->working_s = 0;
}

/* More than a few seconds' worth is not of those that work now, but may be of a
 * job that is still to show. */
void igpu_energy_take_back(struct igpu_energy_split *self,
                           struct igpu_energy_claims claims,
                           const struct igpu_period *period) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_pool *unseen = &claims.classes[c].unseen;
    if (igpu_gt_use_of(&period->device, c)->is_counted)
      continue;
    if (self->may_hide_job && unseen->work_s >= SHORTEST_HELD_S) {
      unseen->work_s +=
          igpu_pool_take(&claims.classes[c].open, INFINITY, &unseen->energy);
      if (!igpu_held_energy_add_pool(&self->held, claims.bills, unseen,
                                     self->open.from_ns))
        continue;
    } else if (unseen->energy.joules <= LONGEST_WAIT_S * self->work_w) {
      self->open.work_j += unseen->energy.joules;
    } else {
      continue;
    }
    claims.classes[c].lead_s =
        fmax(claims.classes[c].lead_s - unseen->work_s, 0);
    *unseen = (struct igpu_pool){0};
  }
}

/* Holds back the bills' part. A job that is alone has its weight in a pool, by
 * the time awake, and its joules wait there. */
static void hold(struct igpu_energy_split *self,
                 struct igpu_energy_claims claims) {
  struct igpu_energy_span span = self->open;
  IGPU_EACH_BILL (bill, claims.bills)
    span.weight_s += bill->energy.weight_s;
  const double all_s = pay_all(claims, -1);
  span.work_j = all_s > 0 ? self->open.work_j * (span.weight_s / all_s) : 0;
  if (!igpu_held_energy_add(&self->held, claims.bills, span))
    return;
  self->open.work_j = fmax(self->open.work_j - span.work_j, 0);
  self->open.idle_j = 0;
}

static void pay_work(struct igpu_energy_split *self,
                     struct igpu_energy_claims claims) {
  if (self->open.work_j <= 0)
    return;
  const double weight_s = pay_all(claims, -1);
  if (weight_s > 0)
    pay_all(claims, self->open.work_j / weight_s);
  else
    claims.rest->joules += self->open.work_j;
  self->open.work_j = 0;
}

void igpu_energy_pay(struct igpu_energy_split *self,
                     struct igpu_energy_claims claims,
                     const struct igpu_period *period, bool is_last) {
  if (self->working_s == 0 || is_last) {
    if (self->may_hide_job && self->open.work_j + self->open.idle_j > 0)
      hold(self, claims);
    pay_work(self, claims);
    self->open.from_ns = self->open.until_ns;
    claims.rest->joules += self->open.idle_j;
    self->open.idle_j = 0;
  }
  claims.rest->joules +=
      igpu_held_energy_release(&self->held, claims.bills, period, is_last);
}
