#include "sources/clients/energy_split.h"

#include <math.h>

/* Time with less use than this is idle in proportion. */
#define LEAST_SHARE 0.05

/* For how long a working GPU's joules wait for its work to show. */
#define LONGEST_WAIT_S 2.5

/* Less time does not tell the power. */
#define SHORTEST_IDLE_S 0.05

void igpu_energy_split_note(struct igpu_energy_split *self,
                            const struct igpu_period *period, double used_s) {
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
  claims.rest->joules += idle_j;
  self->work_j += fmax(joules - idle_j, 0);
  self->split_j = device->energy_j.count;
  self->powered_s = self->read_powered_s;
  self->working_s = 0;
}

/* More than a few seconds' worth is not of those that work now. */
void igpu_energy_take_back(struct igpu_energy_split *self,
                           struct igpu_unclaimed *classes,
                           const struct igpu_period *period) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_pool *unseen = &classes[c].unseen;
    if (igpu_gt_use_of(&period->device, c)->is_counted ||
        unseen->energy.joules > LONGEST_WAIT_S * self->work_w)
      continue;
    self->work_j += unseen->energy.joules;
    classes[c].lead_s = fmax(classes[c].lead_s - unseen->work_s, 0);
    *unseen = (struct igpu_pool){0};
  }
}

void igpu_energy_pay(struct igpu_energy_split *self,
                     struct igpu_energy_claims claims) {
  if (self->work_j <= 0 || self->working_s > 0)
    return;
  const double weight_s = pay_all(claims, -1);
  if (weight_s > 0)
    pay_all(claims, self->work_j / weight_s);
  else
    claims.rest->joules += self->work_j;
  self->work_j = 0;
}
