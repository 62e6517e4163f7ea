#include "sources/clients/account.h"

static const char *const region_names[IGPU_REGION_COUNT] = {"vram", "system"};

/* The bits of `started`, after those of the classes. */
enum { HELD = IGPU_CLASS_COUNT, USED, JOULES };

void igpu_charge_add(struct igpu_charge *sum,
                     const struct igpu_charge *charge) {
  if (charge->until_ns && (!sum->until_ns || charge->from_ns < sum->from_ns))
    sum->from_ns = charge->from_ns;
  sum->until_ns = IGPU_MAX(sum->until_ns, charge->until_ns);
  sum->classes |= charge->classes;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    sum->work_s[c] += charge->work_s[c];
    sum->used_s[c] += charge->used_s[c];
  }
  sum->joules += charge->joules;
  sum->corrects_class |= charge->corrects_class;
  sum->goes_on |= charge->goes_on;
  sum->is_ledger_only |= charge->is_ledger_only;
}

bool igpu_charge_is_empty(const struct igpu_charge *charge) {
  bool is = !charge->until_ns && charge->joules == 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    is &= charge->used_s[c] == 0;
  return is;
}

void igpu_totals_move(struct igpu_totals *to, struct igpu_totals *from) {
  to->classes |= from->classes;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    to->work_s[c] += from->work_s[c];
  to->held_s += from->held_s;
  to->used_s += from->used_s;
  to->joules += from->joules;
  *from = (struct igpu_totals){0};
}

bool igpu_totals_have_time(const struct igpu_totals *totals) {
  bool has = totals->held_s > 0 || totals->used_s > 0;
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    has |= totals->work_s[c] > 0;
  return has;
}

/* The busiest class counts. More work than fits into the time since the last
 * use is of a job that showed late, and ran beside what has been counted
 * meanwhile. */
struct igpu_totals igpu_charge_totals(const struct igpu_charge *charge,
                                      struct igpu_charged *before) {
  const uint64_t from_ns = IGPU_MAX(charge->from_ns, before->until_ns);
  before->until_ns = IGPU_MAX(from_ns, charge->until_ns);
  struct igpu_totals totals = {.classes = charge->classes,
                               .held_s =
                                   igpu_seconds(before->until_ns - from_ns),
                               .joules = charge->joules};
  const double since_use_s = igpu_seconds(before->until_ns - before->used_ns);
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double late_s = charge->corrects_class
                              ? 0
                              : IGPU_MAX(charge->used_s[c] - since_use_s, 0);
    totals.work_s[c] = charge->work_s[c];
    totals.used_s =
        IGPU_MAX(totals.used_s,
                 charge->used_s[c] - IGPU_MIN(late_s, before->beside_s[c]));
  }
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    before->beside_s[c] =
        charge->used_s[c] > 0 ? 0 : before->beside_s[c] + totals.used_s;
  if (totals.used_s > 0)
    before->used_ns =
        from_ns + (uint64_t)(IGPU_MIN(totals.used_s, totals.held_s) * 1e9);
  return totals;
}

void igpu_account_put_usage(const struct igpu_account *account,
                            const struct igpu_usage *usage,
                            struct igpu_sink *sink, struct igpu_place place) {
  for (size_t c = 0; c < IGPU_CLASS_COUNT; c++)
    if (account->totals.classes & ~usage->unsure_classes & 1U << c)
      igpu_sink_put(sink, place, IGPU_SERIES_BUSY, igpu_class_names[c],
                    100 * usage->share[c]);
  for (size_t i = 0; i < IGPU_REGION_COUNT; i++)
    if (account->regions & ~usage->unsure_regions & 1U << i)
      igpu_sink_put(sink, place, IGPU_SERIES_MEMORY_RESIDENT, region_names[i],
                    usage->resident_bytes[i]);
}

void igpu_account_put_totals(struct igpu_account *account, bool has_accounting,
                             bool has_energy, struct igpu_sink *sink,
                             struct igpu_place place) {
  const struct igpu_totals *totals = &account->totals;
  unsigned *started = &account->started;
  for (unsigned c = 0; c < IGPU_CLASS_COUNT; c++)
    if (totals->classes & 1U << c)
      igpu_sink_put(sink, place, IGPU_SERIES_BUSY_TOTAL, igpu_class_names[c],
                    igpu_total_from_zero(started, c, totals->work_s[c]));
  if (!has_accounting)
    return;
  igpu_sink_put(sink, place, IGPU_SERIES_HELD, NULL,
                igpu_total_from_zero(started, HELD, totals->held_s));
  if (totals->classes)
    igpu_sink_put(sink, place, IGPU_SERIES_USED, NULL,
                  igpu_total_from_zero(started, USED, totals->used_s));
  if (totals->classes && has_energy)
    igpu_sink_put(sink, place, IGPU_SERIES_ENERGY_ATTRIBUTED, NULL,
                  igpu_total_from_zero(started, JOULES, totals->joules));
}
