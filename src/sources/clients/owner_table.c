/* A name is live while it has a client and a series. It takes up one of the
 * day's names, and keeps its totals, until 24 hours after it was last sent, so
 * the cap holds for any 24 hours and not just from midnight to midnight.
 *
 * An owner whose name is still being looked up stands under its id and sends
 * nothing. Its account then goes to the owner of that name. */
#include "sources/clients/owner_table.h"

#include "model/load.h"
#include "sources/clients/name_cache.h"

#include <errno.h>
#include <stdio.h>

#define DAY_NS (IGPU_NS_PER_S * 24 * 3600)

/* With Accounting, totals are sent this many more times. Stores that scrape or
 * consolidate then have the last value, and the half step that Prometheus's
 * increase() adds to a series that ends is a small part of it. */
enum { TAIL_READS = 30 };

/* The part of a read's time for which it waits for new names. */
enum { NAME_WAIT_DIVISOR = 16 };

static const char other_name[] = "other";

struct key {
  const struct igpu_cached_name *awaited;
  const char *name;
};

struct owner {
  char name[IGPU_NAME_SIZE];
  const struct igpu_cached_name *awaited; /* or NULL, if `name` is final */
  bool is_live;
  bool is_present; /* has a client in this read */
  unsigned tail_reads;
  uint64_t busy_ns; /* of the last read that found it busy, or 0 */
  uint64_t sent_ns; /* 0 if it has never had a series */
  struct igpu_account account;
  struct igpu_usage usage;     /* in this read */
  struct igpu_account arrears; /* from before it had its name, or deferred */
};
IGPU_ARRAY(owners, struct owner *);

enum cap { CAP_LIVE, CAP_DAY, CAP_NONE };

/* The owners of one kind. */
struct names {
  struct owners owners; /* by key */
  struct owner other;
  uint64_t log_due_ns[CAP_NONE]; /* from when each cap is logged again */
};

struct igpu_owner_table {
  const struct igpu_config *config;
  struct igpu_name_cache *cache; /* NULL if no name is looked up */
  uint64_t name_wait_ns, now_ns;
  struct names kinds[IGPU_SCOPE_COUNT];
};

int igpu_owner_table_new(const struct igpu_gpu *gpu,
                         struct igpu_owner_table **result) {
  const struct igpu_config *config = gpu->config;
  struct igpu_owner_table *table = calloc(1, sizeof *table);
  if (!table)
    return -ENOMEM;
  table->config = config;
  table->name_wait_ns = gpu->timing.read_timeout_ns / NAME_WAIT_DIVISOR;
  for (size_t kind = 0; kind < IGPU_SCOPE_COUNT; kind++)
    memcpy(table->kinds[kind].other.name, other_name, sizeof other_name);
  const int code =
      config->readable_names || config->clients_by & 1U << IGPU_SCOPE_NAMESPACE
          ? igpu_name_cache_new(&config->name_folders, &table->cache)
          : 0;
  if (code < 0)
    free(table);
  else
    *result = table;
  return code;
}

void igpu_owner_table_free(struct igpu_owner_table *table) {
  if (!table)
    return;
  for (size_t kind = 0; kind < IGPU_SCOPE_COUNT; kind++) {
    const struct owners *owners = &table->kinds[kind].owners;
    for (size_t i = 0; i < owners->count; i++)
      free(owners->items[i]);
    free(owners->items);
  }
  igpu_name_cache_free(table->cache);
  free(table);
}

static void clear(struct owner *owner) {
  owner->is_present = false;
  owner->usage = (struct igpu_usage){0};
}

static void expire(struct owner *owner, uint64_t now_ns) {
  if (owner->sent_ns && now_ns - owner->sent_ns > DAY_NS && !owner->is_live &&
      !owner->tail_reads) {
    owner->sent_ns = 0;
    owner->account = (struct igpu_account){0};
  }
}

static bool is_needed(const struct owner *owner) {
  return owner->is_present || owner->is_live || owner->awaited ||
         owner->tail_reads || owner->sent_ns;
}

void igpu_owner_table_begin(struct igpu_owner_table *table, uint64_t now_ns) {
  table->now_ns = now_ns;
  for (size_t kind = 0; kind < IGPU_SCOPE_COUNT; kind++) {
    struct owners *owners = &table->kinds[kind].owners;
    expire(&table->kinds[kind].other, now_ns);
    clear(&table->kinds[kind].other);
    size_t kept = 0;
    for (size_t i = 0; i < owners->count; i++) {
      struct owner *owner = owners->items[i];
      expire(owner, now_ns);
      if (is_needed(owner)) {
        clear(owner);
        owners->items[kept++] = owner;
      } else {
        free(owner);
      }
    }
    owners->count = kept;
  }
}

void igpu_owner_table_defer(struct igpu_owner_table *table, double work_per_s) {
  const struct igpu_account_terms terms = {.work_per_s = work_per_s,
                                           .joules_per_s = -1};
  for (size_t kind = 0; kind < IGPU_SCOPE_COUNT; kind++)
    for (size_t i = 0; i < table->kinds[kind].owners.count; i++) {
      struct owner *owner = table->kinds[kind].owners.items[i];
      igpu_account_add(&owner->arrears, &owner->usage, &terms);
    }
}

/* Those that await a name come last. */
static int by_key(const void *a, const void *b) {
  const struct key *key = a;
  const struct owner *owner = *(struct owner *const *)b;
  return key->awaited != owner->awaited
             ? igpu_order((uintptr_t)key->awaited, (uintptr_t)owner->awaited)
             : strcmp(key->name, owner->name);
}

static struct owner *find_or_add(struct owners *owners, struct key key) {
  if (strcmp(key.name, other_name) == 0)
    key.name = "other_";
  const size_t at = IGPU_ARRAY_PLACE(owners, &key, by_key);
  if (at < owners->count && by_key(&key, &owners->items[at]) == 0)
    return owners->items[at];
  struct owner *owner = IGPU_ARRAY_RESERVE(owners, owners->count + 1)
                            ? calloc(1, sizeof *owner)
                            : NULL;
  if (!owner)
    return NULL;
  owner->awaited = key.awaited;
  snprintf(owner->name, sizeof owner->name, "%s", key.name);
  IGPU_ARRAY_INSERT(owners, at, owner);
  return owner;
}

static void credit(struct owner *owner, const struct igpu_usage *usage) {
  owner->is_present = true;
  igpu_usage_add(&owner->usage, usage);
}

/* An owner's id, and where it may have a better name. */
struct identity {
  const char *id;
  enum igpu_name_store store;
  const char *id_in_store; /* "" if it has none */
};

static struct identity identity_of(const struct igpu_owner_ids *ids,
                                   enum igpu_scope kind) {
  const struct igpu_cgroup *cgroup = &ids->cgroup;
  static const enum igpu_name_store stores[] = {
      [IGPU_RUNTIME_DOCKER] = IGPU_STORE_DOCKER,
      [IGPU_RUNTIME_PODMAN] = IGPU_STORE_PODMAN,
      [IGPU_RUNTIME_KUBELET] = IGPU_STORE_POD_CONTAINERS};
  switch (kind) {
  case IGPU_SCOPE_PID:
  case IGPU_SCOPE_CONTAINER:
    return (struct identity){cgroup->container, stores[cgroup->runtime],
                             cgroup->container_id};
  case IGPU_SCOPE_POD:
  case IGPU_SCOPE_NAMESPACE:
    return (struct identity){cgroup->pod, IGPU_STORE_PODS, cgroup->pod};
  case IGPU_SCOPE_USER:
    return (struct identity){ids->uid, IGPU_STORE_LOGINS, ids->uid};
  case IGPU_SCOPE_JOB:
    return (struct identity){cgroup->job, .id_in_store = ""};
  case IGPU_SCOPE_UNIT:
    return (struct identity){cgroup->unit, .id_in_store = ""};
  default:
    return (struct identity){ids->program, .id_in_store = ""};
  }
}

/* `name` is a copy of the id, and is changed. */
static struct key key_of(enum igpu_scope kind, char name[IGPU_NAME_SIZE],
                         const struct igpu_cached_name *cached) {
  if (!cached->is_settled)
    return (struct key){cached, name};
  const char *readable = kind == IGPU_SCOPE_NAMESPACE
                             ? cached->readable.namespace
                             : cached->readable.name;
  char *id =
      kind == IGPU_SCOPE_PID ? strchr(strchr(name, '-') + 1, '-') + 1 : name;
  if (*readable)
    igpu_text_to_owner(id, IGPU_NAME_SIZE - (size_t)(id - name), readable,
                       strlen(readable));
  return (struct key){.name = name};
}

int igpu_owner_table_add(struct igpu_owner_table *table,
                         const struct igpu_owner_ids *ids,
                         const struct igpu_usage *usage) {
  for (enum igpu_scope kind = IGPU_SCOPE_FIRST_CLIENT; kind < IGPU_SCOPE_COUNT;
       kind++) {
    if (!(table->config->clients_by & 1U << kind))
      continue;
    const struct identity identity = identity_of(ids, kind);
    char name[IGPU_NAME_SIZE];
    if (kind == IGPU_SCOPE_PID)
      snprintf(name, sizeof name, "%u-%.24s-%.32s", ids->pid, ids->program,
               identity.id);
    else
      stpcpy(name, identity.id);
    if (!*name)
      continue;
    struct key key = {.name = name};
    if (*identity.id_in_store &&
        (table->config->readable_names || kind == IGPU_SCOPE_NAMESPACE)) {
      const struct igpu_cached_name *cached = igpu_name_cache_get(
          table->cache, identity.store, identity.id_in_store);
      if (!cached)
        return -ENOMEM;
      key = key_of(kind, name, cached);
    }
    struct owner *owner = find_or_add(&table->kinds[kind].owners, key);
    if (!owner)
      return -ENOMEM;
    credit(owner, usage);
  }
  return 0;
}

/* Gives this read's usage and the arrears to `to`, which was holding the GPU
 * meanwhile if it is live. */
static void hand_over(struct owner *to, const struct igpu_usage *usage,
                      struct igpu_account *arrears) {
  credit(to, usage);
  if (to->is_live)
    arrears->held_s = 0;
  igpu_account_move(&to->arrears, arrears);
}

static void take_names(struct names *names, enum igpu_scope kind) {
  struct owners *owners = &names->owners;
  for (size_t from_end = 0; from_end < owners->count;) {
    const size_t at = owners->count - 1 - from_end;
    struct owner *owner = owners->items[at];
    if (!owner->awaited)
      return;
    if (!owner->awaited->is_settled) {
      from_end++;
      continue;
    }
    memmove(&owners->items[at], &owners->items[at + 1],
            from_end * sizeof(struct owner *));
    owners->count--;
    struct owner *named =
        find_or_add(owners, key_of(kind, owner->name, owner->awaited));
    hand_over(named ? named : &names->other, &owner->usage, &owner->account);
    free(owner);
  }
}

static double sum(const double *numbers, size_t count) {
  double result = 0;
  for (size_t i = 0; i < count; i++)
    result += numbers[i];
  return result;
}

static int busiest_first(const void *a, const void *b) {
  const struct owner *x = *(struct owner *const *)a,
                     *y = *(struct owner *const *)b;
  double lead = sum(x->usage.work, IGPU_CLASS_COUNT) -
                sum(y->usage.work, IGPU_CLASS_COUNT);
  if (lead == 0)
    lead = sum(x->usage.resident_bytes, IGPU_REGION_COUNT) -
           sum(y->usage.resident_bytes, IGPU_REGION_COUNT);
  return lead == 0 ? strcmp(x->name, y->name) : (lead < 0) - (lead > 0);
}

static int in_key_order(const void *a, const void *b) {
  const struct owner *owner = *(struct owner *const *)a;
  return by_key(&(struct key){owner->awaited, owner->name}, b);
}

static bool has_place(const struct owner *owner) {
  return owner->is_present && owner->is_live;
}

static bool wants_place(const struct owner *owner) {
  return owner->is_present && !owner->is_live && !owner->awaited;
}

static bool is_busy(const struct igpu_usage *usage) {
  return usage->classes & usage->unsure_classes
             ? sum(usage->work, IGPU_CLASS_COUNT) > 0
             : sum(usage->share, IGPU_CLASS_COUNT) > IGPU_IDLE_SHARE;
}

static void sum_as_other(struct names *names, struct owner *owner) {
  hand_over(&names->other, &owner->usage, &owner->arrears);
  owner->usage = (struct igpu_usage){0};
}

/* Of those that have a place, the one that has been idle for longest. */
static struct owner *idlest(const struct owners *owners) {
  struct owner *found = NULL;
  for (size_t i = 0; i < owners->count; i++)
    if (has_place(owners->items[i]) &&
        (!found || owners->items[i]->busy_ns < found->busy_ns))
      found = owners->items[i];
  return found;
}

/* A live name keeps its place, so that its series has no holes, unless it is
 * idle and a busy one needs that. Returns the cap that has turned a name away.
 */
static enum cap admit(struct names *names, const struct igpu_config *config,
                      uint64_t now_ns) {
  struct owners *owners = &names->owners;
  size_t live = 0, idle = 0, today = 0, waiting = 0;
  for (size_t i = 0; i < owners->count; i++) {
    struct owner *owner = owners->items[i];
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

  enum cap cap = CAP_NONE;
  for (size_t i = 0; i < owners->count; i++) {
    struct owner *owner = owners->items[i];
    if (!wants_place(owner))
      continue;
    const bool day_is_full =
        !owner->sent_ns && today >= config->max_client_names_per_day;
    const bool is_full = live >= config->max_clients;
    if (day_is_full || is_full)
      cap = day_is_full ? CAP_DAY : CAP_LIVE;
    if (!day_is_full && is_full && owner->busy_ns == now_ns && idle > 0) {
      struct owner *displaced = idlest(owners);
      sum_as_other(names, displaced);
      displaced->is_present = false; /* so it ends as one that has left */
      idle--;
      live--;
    }
    if (day_is_full || live >= config->max_clients) {
      sum_as_other(names, owner);
      continue;
    }
    owner->is_live = true;
    live++;
    today += !owner->sent_ns;
  }
  if (must_choose)
    IGPU_ARRAY_SORT(owners, in_key_order);
  names->other.is_live |= names->other.is_present;
  return cap;
}

/* Names come and go, so a cap that is too low is met again and again. It is
 * logged only after a day without that. */
static void report_cap(struct names *names, enum igpu_scope kind, enum cap cap,
                       uint64_t now_ns, struct igpu_sink *sink) {
  if (cap == CAP_NONE)
    return;
  if (now_ns >= names->log_due_ns[cap])
    igpu_sink_log(sink, IGPU_WARNING,
                  "client names: some names of the kind \"%s\" are summed as "
                  "\"other\"; raise %s to see them",
                  igpu_scope_names[kind],
                  cap == CAP_DAY ? "MaxClientNamesPerDay" : "MaxClients");
  names->log_due_ns[cap] = now_ns + DAY_NS;
}

static void publish_owner(struct owner *owner, enum igpu_scope kind,
                          uint64_t now_ns,
                          const struct igpu_account_terms *terms,
                          struct igpu_sink *sink) {
  if (owner->account.weight_s > 0 && terms->joules_per_s >= 0 &&
      !owner->awaited)
    owner->tail_reads =
        terms->has_accounting ? TAIL_READS : 0; /* late joules */
  if (!owner->is_live && !owner->tail_reads && !owner->awaited)
    return;
  igpu_account_move(&owner->account, &owner->arrears);
  igpu_account_add(&owner->account, &owner->usage, terms);
  if (owner->awaited)
    return;
  const struct igpu_place place = IGPU_CLIENT(kind, owner->name);
  igpu_account_put_totals(&owner->account, terms, sink, place);
  owner->sent_ns = kind < IGPU_SCOPE_STORED_COUNT ? now_ns : 0;
  if (!owner->is_live) {
    owner->tail_reads--;
    return;
  }
  igpu_account_put_usage(&owner->account, &owner->usage, sink, place);
  owner->tail_reads = terms->has_accounting ? TAIL_READS : 0;
  owner->is_live = owner->is_present;
}

void igpu_owner_table_publish(struct igpu_owner_table *table,
                              const struct igpu_account_terms *terms,
                              struct igpu_sink *sink) {
  if (table->cache)
    igpu_name_cache_update(table->cache, table->name_wait_ns, sink);
  for (enum igpu_scope kind = IGPU_SCOPE_FIRST_CLIENT; kind < IGPU_SCOPE_COUNT;
       kind++) {
    struct names *names = &table->kinds[kind];
    take_names(names, kind);
    report_cap(names, kind, admit(names, table->config, table->now_ns),
               table->now_ns, sink);
    for (size_t i = 0; i < names->owners.count; i++)
      publish_owner(names->owners.items[i], kind, table->now_ns, terms, sink);
    publish_owner(&names->other, kind, table->now_ns, terms, sink);
  }
}
