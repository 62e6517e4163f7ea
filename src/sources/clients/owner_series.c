/* A name is live while it has a client and a series. It takes up one of the
 * day's names, and keeps its totals, until 24 hours after it was last sent, so
 * the cap holds for any 24 hours and not just from midnight to midnight. */
#include "sources/clients/owner_series.h"

#include "model/load.h"

#define DAY_NS (IGPU_NS_PER_S * 24 * 3600)

/* With Accounting, totals are sent this many more times. Stores that scrape or
 * consolidate then have the last value, and the half step that Prometheus's
 * increase() adds to a series that ends is a small part of it. */
enum { TAIL_READS = 30 };

int igpu_owner_by_key(const void *a, const void *b) {
  const struct igpu_owner_key *key = a;
  const struct igpu_owner *owner = *(struct igpu_owner *const *)b;
  return key->awaited != owner->awaited
             ? igpu_order((uintptr_t)key->awaited, (uintptr_t)owner->awaited)
             : strcmp(key->name, owner->name);
}

static void begin_owner(struct igpu_owner *owner, uint64_t now_ns) {
  owner->is_present = false;
  owner->usage = (struct igpu_usage){0};
  if (owner->sent_ns && now_ns - owner->sent_ns > DAY_NS && !owner->is_live &&
      !owner->tail_reads) {
    owner->sent_ns = 0;
    owner->account = (struct igpu_account){0};
  }
}

void igpu_owner_series_begin(struct igpu_owner_kind *names, uint64_t now_ns) {
  struct igpu_owners *owners = &names->owners;
  begin_owner(names->other, now_ns);
  size_t kept = 0;
  for (size_t i = 0; i < owners->count; i++) {
    struct igpu_owner *owner = owners->items[i];
    const bool was_present = owner->is_present;
    begin_owner(owner, now_ns);
    if (was_present || owner->is_live || owner->awaited || owner->tail_reads ||
        owner->sent_ns || igpu_owner_has_arrears(owner))
      owners->items[kept++] = owner;
    else
      free(owner);
  }
  owners->count = kept;
}

static double sum(const double *numbers, size_t count) {
  double result = 0;
  for (size_t i = 0; i < count; i++)
    result += numbers[i];
  return result;
}

static int busiest_first(const void *a, const void *b) {
  const struct igpu_owner *x = *(struct igpu_owner *const *)a,
                          *y = *(struct igpu_owner *const *)b;
  double lead = sum(x->usage.work, IGPU_CLASS_COUNT) -
                sum(y->usage.work, IGPU_CLASS_COUNT);
  if (lead == 0)
    lead = sum(x->usage.resident_bytes, IGPU_REGION_COUNT) -
           sum(y->usage.resident_bytes, IGPU_REGION_COUNT);
  return lead == 0 ? strcmp(x->name, y->name) : (lead < 0) - (lead > 0);
}

static int in_key_order(const void *a, const void *b) {
  const struct igpu_owner *owner = *(struct igpu_owner *const *)a;
  return igpu_owner_by_key(
      &(struct igpu_owner_key){owner->awaited, owner->name}, b);
}

static bool has_place(const struct igpu_owner *owner) {
  return owner->is_present && owner->is_live;
}

static bool wants_place(const struct igpu_owner *owner) {
  return owner->is_present && !owner->is_live && !owner->awaited &&
         *owner->name;
}

static bool is_busy(const struct igpu_usage *usage) {
  return usage->classes & usage->unsure_classes
             ? sum(usage->work, IGPU_CLASS_COUNT) > 0
             : sum(usage->share, IGPU_CLASS_COUNT) > IGPU_IDLE_SHARE;
}

static void sum_as_other(struct igpu_owner_kind *names,
                         struct igpu_owner *owner) {
  struct igpu_owner *other = names->other;
  const double held_s = IGPU_MAX(other->unsent.held_s, owner->unsent.held_s);
  igpu_totals_move(&other->unsent, &owner->unsent);
  other->unsent.held_s = held_s;
  other->is_present = true;
  igpu_usage_add(&other->usage, &owner->usage);
  owner->usage = (struct igpu_usage){0};
}

/* Of those that have a place, the one that has been idle for longest. */
static struct igpu_owner *idlest(const struct igpu_owners *owners) {
  struct igpu_owner *found = NULL;
  for (size_t i = 0; i < owners->count; i++)
    if (has_place(owners->items[i]) &&
        (!found || owners->items[i]->busy_ns < found->busy_ns))
      found = owners->items[i];
  return found;
}

/* A live name keeps its place, so that its series has no holes, unless it is
 * idle and a busy one needs that. Returns the cap that has turned a name away.
 */
static enum igpu_cap admit(struct igpu_owner_kind *names,
                           const struct igpu_config *config, uint64_t now_ns) {
  struct igpu_owners *owners = &names->owners;
  size_t live = 0, idle = 0, today = 0, waiting = 0;
  for (size_t i = 0; i < owners->count; i++) {
    struct igpu_owner *owner = owners->items[i];
    if (is_busy(&owner->usage))
      owner->busy_ns = now_ns;
    live += has_place(owner);
    idle += has_place(owner) && owner->busy_ns != now_ns;
    waiting += wants_place(owner);
    today += owner->sent_ns > 0;
  }
  const bool must_choose = waiting > 1 && live - idle < config->max_clients;
  if (must_choose)
    IGPU_ARRAY_SORT(owners, busiest_first);

  enum igpu_cap cap = IGPU_CAP_NONE;
  for (size_t i = 0; i < owners->count; i++) {
    struct igpu_owner *owner = owners->items[i];
    if (!wants_place(owner))
      continue;
    const bool day_is_full =
        !owner->sent_ns && today >= config->max_client_names_per_day;
    const bool is_full = live >= config->max_clients;
    if (day_is_full || is_full)
      cap = day_is_full ? IGPU_CAP_DAY : IGPU_CAP_LIVE;
    if (!day_is_full && is_full && owner->busy_ns == now_ns && idle > 0) {
      struct igpu_owner *displaced = idlest(owners);
      sum_as_other(names, displaced);
      displaced->is_present = false; /* so it ends as one that has left */
      idle--;
      live--;
    }
    if (day_is_full || live >= config->max_clients) {
      sum_as_other(names, owner);
      continue;
    }
    if (!*owner->series)
      igpu_owner_name_series(owner, owners);
    owner->is_live = true;
    live++;
    today += !owner->sent_ns;
  }
  if (must_choose)
    IGPU_ARRAY_SORT(owners, in_key_order);
  names->other->is_live |= names->other->is_present;
  return cap;
}

/* Names come and go, so a cap that is too low is met again and again. It is
 * logged only after a day without that. */
static void report_cap(struct igpu_owner_kind *names, enum igpu_cap cap,
                       uint64_t now_ns, struct igpu_sink *sink) {
  if (cap == IGPU_CAP_NONE)
    return;
  if (now_ns >= names->log_due_ns[cap])
    igpu_sink_log(sink, IGPU_WARNING,
                  "client names: some names of the kind \"%s\" are summed as "
                  "\"other\"; raise %s to see them",
                  igpu_scope_names[names->kind],
                  cap == IGPU_CAP_DAY ? "MaxClientNamesPerDay" : "MaxClients");
  names->log_due_ns[cap] = now_ns + DAY_NS;
}

/* An owner may have come and gone since the last read, and joules come late. */
static void note_absent(struct igpu_owner_kind *names, struct igpu_owner *owner,
                        bool has_accounting) {
  if (!has_accounting)
    owner->unsent.held_s = 0;
  if (!*owner->name)
    owner->unsent = (struct igpu_totals){0};
  if (owner->is_present || owner->is_live || owner->awaited)
    return;
  if (igpu_totals_have_time(&owner->unsent))
    owner->is_present = true;
  else if (owner->unsent.joules > 0 && owner->sent_ns)
    owner->tail_reads = TAIL_READS;
  else if (owner->unsent.joules > 0)
    sum_as_other(names, owner);
}

static void put_owner(struct igpu_owner *owner, enum igpu_scope kind,
                      bool has_accounting, bool has_energy, uint64_t now_ns,
                      struct igpu_sink *sink) {
  if (!owner->is_live && !owner->tail_reads)
    return;
  struct igpu_account *account = &owner->account;
  igpu_totals_move(&account->totals, &owner->unsent);
  account->totals.classes |= owner->usage.classes;
  account->regions |= owner->usage.regions;
  const struct igpu_place place = IGPU_CLIENT(kind, owner->series);
  igpu_account_put_totals(account, has_accounting, has_energy, sink, place);
  owner->sent_ns = kind < IGPU_SCOPE_STORED_COUNT ? now_ns : 0;
  if (!owner->is_live) {
    owner->tail_reads--;
    return;
  }
  igpu_account_put_usage(account, &owner->usage, sink, place);
  owner->tail_reads = has_accounting ? TAIL_READS : 0;
  owner->is_live = owner->is_present;
}

void igpu_owner_series_put(struct igpu_owner_kind *names,
                           const struct igpu_config *config, bool has_energy,
                           uint64_t now_ns, struct igpu_sink *sink) {
  const struct igpu_owners *owners = &names->owners;
  for (size_t i = 0; i < owners->count; i++)
    note_absent(names, owners->items[i], config->accounting);
  report_cap(names, admit(names, config, now_ns), now_ns, sink);
  for (size_t i = 0; i <= owners->count; i++)
    put_owner(i < owners->count ? owners->items[i] : names->other, names->kind,
              config->accounting, has_energy, now_ns, sink);
}
