#include "sources/clients/bill.h"

#include <math.h>

int igpu_bill_by_id(const void *id, const void *bill) {
  return igpu_order(*(const uint64_t *)id,
                    (*(struct igpu_bill *const *)bill)->id);
}

void igpu_bill_free(struct igpu_bill *self) {
  free(self->identity);
  free(self->held_weights.items);
  free(self);
}

void igpu_bill_check_id(struct igpu_bill *self, const struct igpu_fdinfo *info,
                        uint64_t absent_ns) {
  const bool is_younger = absent_ns > self->born_ns &&
                          absent_ns + IGPU_START_SLACK_NS >= self->held_ns;
  bool has_less = false;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    has_less |= info->classes & 1U << c &&
                info->by_class[c].busy < self->by_class[c].charged;
  if (self->is_rebound ? is_younger || has_less : is_younger && has_less) {
    free(self->held_weights.items);
    *self = (struct igpu_bill){.id = self->id,
                               .identity = self->identity,
                               .born_ns = absent_ns,
                               .held_ns = absent_ns,
                               .moved_ns = absent_ns,
                               .is_new = true,
                               .energy.joules = self->energy.joules};
  }
  self->is_rebound = false;
}

/* A counter may dip, and then catches up. */
void igpu_bill_read(struct igpu_bill *self, const struct igpu_fdinfo *info,
                    enum igpu_region region) {
  self->classes |= info->classes;
  self->memory_use = info->memory_use;
  self->memory_bytes =
      info->regions & 1U << region ? (double)info->resident_bytes[region] : NAN;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    if (info->classes & 1U << c)
      self->by_class[c].latest =
          IGPU_MAX(self->by_class[c].latest, info->by_class[c].busy);
}

void igpu_bill_set_past_aside(struct igpu_bill *self) {
  self->has_past = true;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    self->by_class[c].first = self->by_class[c].charged =
        self->by_class[c].latest;
}

static void move(double *to, double *from) {
  *to += *from;
  *from = 0;
}

/* The job has ended, and its class is the one that shows it. */
static void correct_guess(struct igpu_bill *self) {
  struct igpu_bill_class *right = &self->by_class[self->last_class];
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_bill_class *wrong = &self->by_class[c];
    if (!(self->guessed_classes & 1U << c) || wrong == right)
      continue;
    move(&right->advance_s, &wrong->advance_s);
    move(&self->charge.used_s[self->last_class], &self->charge.used_s[c]);
    self->charge.corrects_class = true;
  }
  self->job_classes &= ~self->guessed_classes;
  self->guessed_classes = 0;
}

void igpu_bill_take_work(struct igpu_bill *self, double work_per_s,
                         uint64_t now_ns) {
  double most_s = 0;
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_bill_class *own = &self->by_class[c];
    own->new_s = (double)(own->latest - own->charged) / work_per_s;
    own->charged = own->latest;
    const double sent_s = fmin(own->new_s, own->unshown_s);
    own->unshown_s -= sent_s;
    self->charge.work_s[c] += own->new_s - sent_s;
    if (own->new_s > most_s) {
      most_s = own->new_s;
      self->last_class = c;
      self->moved_ns = now_ns;
    }
  }
  self->shown_s = most_s;
  self->was_inactive = self->memory_use == IGPU_MEMORY_INACTIVE ||
                       (self->was_inactive && most_s == 0);
  if (most_s > 0)
    correct_guess(self);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_bill_class *own = &self->by_class[c];
    self->worked_classes |= (unsigned)(own->new_s > 0) << c;
    if (own->new_s > 0 || self->memory_use == IGPU_MEMORY_INACTIVE)
      self->job_classes &= ~(1U << c);
    const double repaid_s = fmin(own->new_s, own->advance_s);
    own->advance_s -= repaid_s;
    own->new_s -= repaid_s;
  }
}
