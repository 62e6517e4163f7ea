#include "sources/clients/owner.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The end of a client that has left is an estimate. */
#define MOST_OVERLAP_NS (250 * IGPU_NS_PER_MS)

struct igpu_owner *igpu_owner_new(const struct igpu_owner_name *name) {
  struct igpu_owner *self = calloc(1, sizeof *self + strlen(name->text) + 1);
  if (!self)
    return NULL;
  self->awaited = name->awaited;
  self->made_ns = igpu_now_ns();
  self->keeps_dashes = name->keeps_dashes;
  self->memory_bytes = self->peak_memory_bytes = NAN;
  stpcpy(self->name, name->text);
  return self;
}

void igpu_owner_sum_memory(struct igpu_owner *self) {
  self->peak_memory_bytes = fmax(self->peak_memory_bytes, self->memory_bytes);
  self->memory_bytes = NAN;
}

static void take_earlier(uint64_t *since_ns, uint64_t other_ns) {
  if (other_ns && (!*since_ns || other_ns < *since_ns))
    *since_ns = other_ns;
}

void igpu_owner_sum(struct igpu_owner *self) {
  for (size_t i = 0; i < IGPU_COUNT(self->charges); i++) {
    struct igpu_charge *charge = &self->charges[i];
    if (igpu_charge_is_empty(charge))
      continue;
    const uint64_t from_ns =
        i ? IGPU_MAX(charge->from_ns, 1)
          : IGPU_MAX(charge->from_ns, self->charged.until_ns);
    struct igpu_totals totals = igpu_charge_totals(
        charge, i ? &(struct igpu_charged){0} : &self->charged);
    struct igpu_totals copy = totals;
    igpu_totals_move(&self->unposted, &copy);
    const uint64_t until_ns =
        charge->until_ns ? charge->until_ns : igpu_now_ns();
    const double work_ns = fmin(totals.used_s * 1e9, (double)until_ns - 1);
    take_earlier(&self->unposted_ns, charge->until_ns ? from_ns : until_ns);
    take_earlier(&self->worked_ns, self->unposted_ns);
    take_earlier(&self->worked_ns, until_ns - (uint64_t)work_ns);
    if (!charge->is_ledger_only)
      igpu_totals_move(&self->unsent, &totals);
    *charge = (struct igpu_charge){0};
  }
}

/* Clients that came one after the other are summed apart, since their classes
 * were not busy at the same time. */
void igpu_owner_charge(struct igpu_owner *self,
                       const struct igpu_charge *charge, double memory_bytes) {
  const struct igpu_charge *earlier = &self->charges[0];
  if (!self->awaited && !earlier->goes_on &&
      charge->from_ns > earlier->from_ns &&
      charge->from_ns + MOST_OVERLAP_NS >= earlier->until_ns)
    igpu_owner_sum(self);
  igpu_charge_add(&self->charges[charge->is_before_start], charge);
  if (!isnan(memory_bytes))
    self->memory_bytes = fmax(self->memory_bytes, 0) + memory_bytes;
}

void igpu_owner_merge(struct igpu_owner *to, struct igpu_owner *from) {
  for (size_t i = 0; i < IGPU_COUNT(to->charges); i++)
    igpu_charge_add(&to->charges[i], &from->charges[i]);
  to->peak_memory_bytes = fmax(to->peak_memory_bytes, from->peak_memory_bytes);
  igpu_totals_move(&to->unposted, &from->unposted);
  take_earlier(&to->unposted_ns, from->unposted_ns);
  take_earlier(&to->worked_ns, from->worked_ns);
  igpu_totals_move(&to->unsent, &from->unsent);
  to->is_present |= from->is_present;
  igpu_usage_add(&to->usage, &from->usage);
}

bool igpu_owner_has_arrears(const struct igpu_owner *self) {
  return !igpu_charge_is_empty(&self->charges[0]) ||
         !igpu_charge_is_empty(&self->charges[1]) || self->unposted_ns ||
         self->unsent.joules > 0 || igpu_totals_have_time(&self->unsent);
}

void igpu_owner_list_unposted(const struct igpu_owner *self,
                              enum igpu_scope kind, bool has_energy,
                              struct igpu_ledger_uses *uses) {
  const struct igpu_totals *totals = &self->unposted;
  uses->items[uses->count++] = (struct igpu_ledger_use){
      kind, self->name, self->unposted_ns,      totals->held_s,
      NAN,  NAN,        self->peak_memory_bytes};
  if (totals->classes)
    uses->items[uses->count++] = (struct igpu_ledger_use){
        kind, self->name,     self->worked_ns,
        NAN,  totals->used_s, has_energy ? totals->joules : NAN,
        NAN};
}

void igpu_owner_note_posted(struct igpu_owner *self) {
  self->unposted = (struct igpu_totals){0};
  self->unposted_ns = self->worked_ns = 0;
  self->peak_memory_bytes = NAN;
}

/* Of names that become alike, the one that has the series keeps it. Otherwise
 * it goes to the one that needs no change. */
void igpu_owner_name_series(struct igpu_owner *self,
                            const struct igpu_owners *others) {
  const size_t length = strlen(self->name);
  char series[IGPU_NAME_SIZE];
  (self->keeps_dashes ? igpu_text_to_owner : igpu_text_to_name)(
      series, sizeof series, self->name, length);
  if (strcmp(series, IGPU_OTHER_OWNERS) == 0)
    stpcpy(series, IGPU_OTHER_OWNERS "_");
  bool is_taken = false;
  for (size_t i = 0; i < others->count; i++) {
    const struct igpu_owner *other = others->items[i];
    is_taken |=
        other != self && !other->awaited &&
        strcmp(*other->series ? other->series : other->name, series) == 0;
  }
  if (is_taken)
    snprintf(self->series, sizeof self->series, "%.86s_%08" PRIx32, series,
             igpu_hash(IGPU_HASH_START, self->name, length));
  else
    stpcpy(self->series, series);
}
