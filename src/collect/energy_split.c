#include "collect/energy_split.h"

/* An interval with less use than this is mostly idle time, and its clients get
 * only a part of its energy. */
#define LEAST_SHARE 0.05

/* How long a split waits for a job's time, and for the device's joules. An
 * owner's account is kept for longer than that. */
#define LONGEST_JOB_S 3600.0
#define LONGEST_WAIT_S (23 * 3600.0)

/* The two accounts are not read at one instant, and either can tell of work
 * late. So a lead of the clients is kept, as far as lateness can explain it.
 * Returns how far the device has pulled ahead in this read. */
static double compare(struct igpu_energy_split *self,
                      const struct igpu_split_input *input) {
  double most_s = 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double lead_s = input->device.busy_s[c] - input->clients.used_s[c];
    if (input->device.busy_s[c] == 0 && input->clients.used_s[c] == 0)
      self->credit_s[c] = 0;
    self->ahead_s[c] = IGPU_MAX(self->ahead_s[c] + lead_s,
                                -self->credit_s[c] - input->device.owed_s);
    most_s = IGPU_MAX(most_s, lead_s);
  }
  return most_s;
}

/* Returns the device's use that no client explains. */
static double take_unseen_s(struct igpu_energy_split *self, double interval_s) {
  double most_s = 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double unseen_s = IGPU_MAX(self->ahead_s[c], 0);
    self->ahead_s[c] -= unseen_s;
    self->credit_s[c] = IGPU_MIN(self->credit_s[c] + unseen_s, interval_s);
    most_s = IGPU_MAX(most_s, unseen_s);
  }
  return most_s;
}

/* Joules come late from a card that was asleep, idle or unreadable, and are
 * then those of all the time since the last. So all weights wait for them. */
double igpu_energy_split_add(struct igpu_energy_split *self,
                             const struct igpu_split_input *input) {
  self->unattributed_s.known |= input->device.is_counted;
  self->unattributed_j.known |= input->energy_j.known;
  self->weight_s += input->clients.weight_s;
  self->waited_s += input->interval_s;
  const bool is_owed = compare(self, input) > LEAST_SHARE * input->interval_s &&
                       input->clients.may_owe_work;
  self->owed_s = is_owed ? self->owed_s + input->interval_s : 0;
  if (is_owed && self->owed_s <= LONGEST_JOB_S)
    return -1;
  const double unseen_s = take_unseen_s(self, input->interval_s);
  self->unattributed_s.count += unseen_s;
  self->rest_s += IGPU_MAX(unseen_s, LEAST_SHARE * input->awake_s -
                                         input->clients.weight_s);

  const double joules =
      input->energy_j.known ? input->energy_j.count - self->split_j : 0;
  const double whole_s = self->weight_s + self->rest_s;
  if (joules <= 0 && self->unattributed_j.known) {
    if (self->waited_s < LONGEST_WAIT_S)
      return -1;
    self->rest_s = whole_s;
    self->weight_s = self->waited_s = 0;
    return 0;
  }
  const double joules_per_s = self->weight_s > 0 ? joules / whole_s : 0;
  self->unattributed_j.count +=
      IGPU_MAX(joules - joules_per_s * self->weight_s, 0);
  self->split_j += joules;
  self->weight_s = self->rest_s = self->waited_s = 0;
  return joules_per_s;
}
