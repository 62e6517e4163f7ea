#include "cli/record/counts.h"

#include "base/span.h"
#include "cli/ui/number.h"

#include <stdio.h>

_Static_assert(IGPU_MOST_PROGRAMS *(sizeof((struct igpu_program_use *)0)->name +
                                    sizeof "=1234567890.123456") <
                   IGPU_PROGRAMS_SIZE,
               "a list fits its cell");

void igpu_program_list_add(struct igpu_program_list *list,
                           const struct igpu_program_use *use) {
  struct igpu_program_use *items = list->items;
  size_t i = 0;
  while (i < list->count && strcmp(items[i].name, use->name) != 0)
    i++;
  if (i < list->count)
    items[i].gpu_s += use->gpu_s;
  else if (i < IGPU_MOST_PROGRAMS)
    items[list->count++] = *use;
  else if (items[--i].gpu_s < use->gpu_s)
    items[i] = *use;
  for (; i > 0 && items[i].gpu_s > items[i - 1].gpu_s; i--)
    IGPU_SWAP(items[i], items[i - 1]);
}

void igpu_program_list_print(const struct igpu_program_list *list,
                             char text[IGPU_PROGRAMS_SIZE]) {
  for (size_t i = 0; i < list->count; i++) {
    text = stpcpy(stpcpy(stpcpy(text, i ? "+" : ""), list->items[i].name), "=");
    text = igpu_put_fixed(
        text, (uint64_t)llround(fmin(list->items[i].gpu_s, 1e9) * 1e6), 6);
  }
  *text = '\0';
}

/* A total starts at 0, and again if its owner has been forgotten. */
static double rise(struct igpu_counts *self, const struct igpu_value *total) {
  struct igpu_value start = *total;
  start.number = 0;
  struct igpu_value *last = igpu_values_ensure(&self->totals, &start);
  if (!last)
    return NAN;
  const double before = total->number < last->number ? 0 : last->number;
  last->number = total->number;
  return total->number - before;
}

/* NAN if the read does not have that total. */
static double rise_of(struct igpu_counts *self,
                      const struct igpu_snapshot *snapshot, const char *party,
                      enum igpu_series series, const char *item) {
  struct igpu_value key = {
      .scope = *party ? IGPU_SCOPE_PARTY : IGPU_SCOPE_DEVICE, .series = series};
  stpcpy(key.owner, party);
  stpcpy(key.item, item);
  const struct igpu_value *total = igpu_values_find(&snapshot->values, &key);
  return total ? rise(self, total) : NAN;
}

/* A rise without a power is of all the time since the last. Nothing is measured
 * while the GPU is gone or released. */
static void take_energy(struct igpu_counts *self,
                        const struct igpu_snapshot *snapshot, uint64_t now_ns,
                        double cells[IGPU_COLUMN_COUNT]) {
  const char *domain = self->domain
                           ? self->domain
                           : igpu_snapshot_domain(snapshot, IGPU_SERIES_ENERGY);
  const double joules = rise_of(self, snapshot, "", IGPU_SERIES_ENERGY, domain);
  const double watts = igpu_snapshot_own(snapshot, IGPU_SERIES_POWER, domain);
  if (!self->energy_ns ||
      igpu_snapshot_own(snapshot, IGPU_SERIES_RELEASED, "") != 0)
    self->energy_ns = now_ns;
  cells[IGPU_COLUMN_ENERGY] = cells[IGPU_COLUMN_ENERGY_SPAN] = NAN;
  if (!(joules > 0 || watts == 0))
    return;
  cells[IGPU_COLUMN_ENERGY] = joules;
  cells[IGPU_COLUMN_ENERGY_SPAN] =
      watts > 0 ? joules / watts : igpu_seconds(now_ns - self->energy_ns);
  self->energy_ns = now_ns;
  self->domain = domain;
}

/* Only a party that holds the GPU has a load. The other one's is 0. Returns
 * whether it holds it. */
static bool take_party(struct igpu_counts *self,
                       const struct igpu_snapshot *snapshot,
                       enum igpu_party party, double cells[IGPU_COLUMN_COUNT],
                       struct igpu_users *users) {
  const char *name = igpu_party_names[party];
  const bool holds = rise_of(self, snapshot, name, IGPU_SERIES_HELD, "") > 0 ||
                     igpu_snapshot_get(snapshot, IGPU_SCOPE_PARTY, name,
                                       IGPU_SERIES_HELD, "") == 0;
  users->hold_gpu |= holds;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double percent =
        igpu_snapshot_get(snapshot, IGPU_SCOPE_PARTY, name, IGPU_SERIES_BUSY,
                          igpu_class_names[c]);
    igpu_count_add(&users->work_s[c],
                   rise_of(self, snapshot, name, IGPU_SERIES_BUSY_TOTAL,
                           igpu_class_names[c]));
    self->client_classes |= isnan(percent) ? 0 : 1U << c;
    cells[IGPU_COLUMN_CLIENTS + c] += holds || !isnan(percent) ? percent : 0;
  }
  cells[IGPU_COLUMN_COMMAND_USE + party] =
      rise_of(self, snapshot, name, IGPU_SERIES_USED, "");
  return holds;
}

static void take_clients(struct igpu_counts *self,
                         const struct igpu_snapshot *snapshot,
                         double cells[IGPU_COLUMN_COUNT],
                         struct igpu_users *users) {
  const double sees_all =
      igpu_snapshot_own(snapshot, IGPU_SERIES_UP, "clients");
  double *loads = &cells[IGPU_COLUMN_CLIENTS];
  memset(loads, 0, IGPU_CLASS_COUNT * sizeof *loads);
  for (enum igpu_party party = 0; party < IGPU_PARTY_COUNT; party++)
    self->holds_gpu[party] = take_party(self, snapshot, party, cells, users);
  users->job_classes = snapshot->engines.job_classes;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    if (!(self->client_classes & 1U << c) || isnan(sees_all))
      loads[c] = NAN;
    else if (loads[c] > 100)
      loads[c] = 100;
  /* Where clients tell their time, a party without any has used none. */
  if (self->client_classes && self->has_command)
    igpu_count_add(&cells[IGPU_COLUMN_COMMAND_USE], 0);
  if (self->client_classes)
    igpu_count_add(&cells[IGPU_COLUMN_OTHERS_USE], 0);
  cells[IGPU_COLUMN_UNATTRIBUTED_USE] =
      rise_of(self, snapshot, "", IGPU_SERIES_UNATTRIBUTED, "");
}

/* Joules go by the work that is seen. So the command's part waits while a job
 * of its may hide beside other programs' work. It is not known once the command
 * has left meanwhile, or clients are hidden. */
static void take_command_energy(struct igpu_counts *self,
                                const struct igpu_snapshot *snapshot,
                                double cells[IGPU_COLUMN_COUNT]) {
  const bool holds = self->holds_gpu[IGPU_PARTY_COMMAND];
  self->may_hide_job |= holds && snapshot->engines.job_classes &&
                        cells[IGPU_COLUMN_OTHERS_USE] > 0;
  if (cells[IGPU_COLUMN_COMMAND_USE] > 0)
    self->may_hide_job = false;
  self->doubts_command_energy |=
      igpu_snapshot_own(snapshot, IGPU_SERIES_UP, "clients") == 0 ||
      (self->may_hide_job && !holds);
  cells[IGPU_COLUMN_COMMAND_ENERGY] = NAN;
  if (self->may_hide_job || self->doubts_command_energy)
    return;
  const double joules =
      rise_of(self, snapshot, igpu_party_names[IGPU_PARTY_COMMAND],
              IGPU_SERIES_ENERGY_ATTRIBUTED, "");
  self->has_command_energy |= !isnan(joules);
  if (self->has_command_energy)
    cells[IGPU_COLUMN_COMMAND_ENERGY] = fmax(joules, 0);
}

static void take_program(struct igpu_counts *self,
                         const struct igpu_value *total,
                         struct igpu_program_list programs[IGPU_PARTY_COUNT]) {
  struct igpu_program_use use = {.gpu_s = rise(self, total)};
  struct igpu_span rest = {total->owner, strlen(total->owner)};
  const struct igpu_span party = igpu_span_cut(&rest, '-');
  const struct igpu_span program = igpu_span_cut(&rest, '-');
  snprintf(use.name, sizeof use.name, "%.*s(%.10s)", (int)program.length,
           program.at, rest.at);
  for (enum igpu_party p = 0; use.gpu_s >= 1e-6 && p < IGPU_PARTY_COUNT; p++)
    if (igpu_span_is(party, igpu_party_names[p]))
      igpu_program_list_add(&programs[p], &use);
}

void igpu_counts_take(struct igpu_counts *self,
                      const struct igpu_snapshot *snapshot, uint64_t now_ns,
                      double cells[IGPU_COLUMN_COUNT],
                      struct igpu_users *users) {
  take_energy(self, snapshot, now_ns, cells);
  take_clients(self, snapshot, cells, users);
  take_command_energy(self, snapshot, cells);
  for (size_t i = 0; i < snapshot->values.count; i++) {
    const struct igpu_value *value = &snapshot->values.items[i];
    if (value->scope == IGPU_SCOPE_PARTY_PID &&
        value->series == IGPU_SERIES_USED)
      take_program(self, value, users->programs);
  }
}
