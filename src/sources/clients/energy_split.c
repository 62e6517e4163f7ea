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
      fmax(period->device.working_s, fmin(used_s, period->device.powered_s));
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
static double pay_all(const struct igpu_bills *bills,
                      struct igpu_unclaimed *classes,
                      struct igpu_energy_claim *rest, double joules_per_s) {
  double weight_s = pay(rest, joules_per_s);
  IGPU_EACH_BILL (bill, bills)
    weight_s += pay(&bill->energy, joules_per_s);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    weight_s += pay(&classes[c].open.energy, joules_per_s) +
                pay(&classes[c].unseen.energy, joules_per_s);
  return weight_s;
}

/* An idle card is not read, so its joules come with those of the next work. The
 * idle time gets them at the idle power, and at most in proportion. */
void igpu_energy_split(struct igpu_energy_split *self,
                       const struct igpu_device_use *device,
                       const struct igpu_bills *bills,
                       struct igpu_unclaimed *classes,
                       struct igpu_energy_claim *rest) {
  const double joules = device->energy_j.count - self->split_j;
  const double weight_s = pay_all(bills, classes, rest, -1);
  const bool awaits_work =
      weight_s == 0 && !device->is_at_rest && self->working_s < LONGEST_WAIT_S;
  if (!device->energy_j.known || joules <= 0 || awaits_work)
    return;
  const double powered_s = device->powered_s - self->powered_s;
  const double idle_s = fmax(powered_s - self->working_s, 0);
  double idle_j = joules;
  if (weight_s > 0)
    idle_j = idle_s > 0 ? joules * idle_s / powered_s : 0;
  if (weight_s > 0 && self->idle_w > 0)
    idle_j = fmin(idle_j, self->idle_w * idle_s);
  if (self->working_s == 0 && weight_s == 0 && idle_s >= SHORTEST_IDLE_S)
    self->idle_w = joules / idle_s;
  rest->joules += idle_j;
  if (weight_s > 0)
    pay_all(bills, classes, rest, fmax(joules - idle_j, 0) / weight_s);
  self->split_j = device->energy_j.count;
  self->powered_s = device->powered_s;
  self->working_s = 0;
}
