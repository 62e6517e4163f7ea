#include "sources/clients/name_cache.h"

#include "base/task_runner.h"
#include "linux/cgroup.h"

#include <errno.h>
#include <stdio.h>

#define DAY_NS (IGPU_NS_PER_S * 24 * 3600)

/* An owner without a client keeps its name for a day, in case it comes back. */
enum { MOST_ABSENT = 1024 };
enum { MOST_UPDATES = 3 };

static const char *const owners_of[IGPU_STORE_COUNT] = {
    [IGPU_STORE_PODS] = "pods and their namespaces",
    [IGPU_STORE_DOCKER] = "containers",
    [IGPU_STORE_PODMAN] = "Podman containers",
    [IGPU_STORE_POD_CONTAINERS] = "containers of pods",
    [IGPU_STORE_LOGINS] = "users"};

struct key {
  enum igpu_name_store store;
  const char *id;
};

struct entry {
  uint64_t seen_ns; /* the update at which it last had a client */
  enum igpu_name_store store;
  unsigned updates; /* that it has waited for */
  enum {
    WANTED,
    SOUGHT,
    ANSWERED
  } lookup; /* the lock guards this, `code` and `answer` */
  int code;
  struct igpu_readable_name answer;
  struct igpu_cached_name name;
  bool is_missing; /* and that is still to be logged */
  bool is_seen;    /* since the last update */
  char id[IGPU_CONTAINER_ID_LENGTH + 1];
};
IGPU_ARRAY(entries, struct entry *);

/* Each store is a task of the runner. Only the GPU's reader changes `entries`,
 * and it does so under the lock. */
struct igpu_name_cache {
  struct igpu_task_runner runner;
  struct igpu_name_folders
      folders;            /* a copy, since a thread may be left behind */
  struct entries entries; /* by store and id */
  struct igpu_error errors[IGPU_STORE_COUNT][2]; /* the latest of a fault, and
                                                    of an unlisted id */
  uint64_t log_due_ns[IGPU_STORE_COUNT][2];
};

static int by_key(const void *a, const void *b) {
  const struct key *key = a;
  const struct entry *entry = *(struct entry *const *)b;
  return key->store != entry->store ? igpu_order(key->store, entry->store)
                                    : strcmp(key->id, entry->id);
}

/* Entries come and go while the lock is let go. One that is passed over for
 * that has its turn in the next read. */
static void look_up(void *context, size_t store) {
  struct igpu_name_cache *self = context;
  for (size_t i = 0; i < self->entries.count && !self->runner.stopping; i++) {
    struct entry copy = {.store = self->entries.items[i]->store};
    if (copy.store != store || self->entries.items[i]->lookup != WANTED)
      continue;
    self->entries.items[i]->lookup = SOUGHT;
    stpcpy(copy.id, self->entries.items[i]->id);
    struct igpu_error error;
    pthread_mutex_unlock(&self->runner.lock);
    copy.code = igpu_name_look_up(&self->folders, copy.store, copy.id,
                                  &copy.answer, &error);
    pthread_mutex_lock(&self->runner.lock);
    if (copy.code < 0)
      self->errors[store][copy.code == -ESRCH] = error;
    struct entry **entry = IGPU_ARRAY_FIND(
        &self->entries, (&(struct key){copy.store, copy.id}), by_key);
    if (entry) {
      (*entry)->lookup = ANSWERED;
      (*entry)->code = copy.code;
      (*entry)->answer = copy.answer;
    }
  }
}

int igpu_name_cache_new(const struct igpu_name_folders *folders,
                        struct igpu_name_cache **cache) {
  struct igpu_name_cache *self = calloc(1, sizeof *self);
  if (!self)
    return -ENOMEM;
  self->folders = *folders;
  const int code =
      igpu_task_runner_init(&self->runner, IGPU_STORE_COUNT, look_up, self);
  if (code < 0)
    free(self);
  else
    *cache = self;
  return code;
}

void igpu_name_cache_free(struct igpu_name_cache *self) {
  if (!self || !igpu_task_runner_release(&self->runner))
    return;
  for (size_t i = 0; i < self->entries.count; i++)
    free(self->entries.items[i]);
  free(self->entries.items);
  free(self);
}

static struct entry *add(struct igpu_name_cache *self, size_t at,
                         const struct key *key) {
  struct entry *entry = calloc(1, sizeof *entry);
  if (!entry)
    return NULL;
  entry->store = key->store;
  snprintf(entry->id, sizeof entry->id, "%s", key->id);
  pthread_mutex_lock(&self->runner.lock);
  const bool has_room =
      IGPU_ARRAY_RESERVE(&self->entries, self->entries.count + 1);
  if (has_room)
    IGPU_ARRAY_INSERT(&self->entries, at, entry);
  pthread_mutex_unlock(&self->runner.lock);
  if (has_room)
    return entry;
  free(entry);
  return NULL;
}

const struct igpu_cached_name *igpu_name_cache_get(struct igpu_name_cache *self,
                                                   enum igpu_name_store store,
                                                   const char *id) {
  const struct key key = {store, id};
  const size_t at = IGPU_ARRAY_PLACE(&self->entries, &key, by_key);
  struct entry *entry =
      at < self->entries.count && by_key(&key, &self->entries.items[at]) == 0
          ? self->entries.items[at]
          : add(self, at, &key);
  if (!entry)
    return NULL;
  entry->is_seen = true;
  return &entry->name;
}

/* Forgets those that have been away for too long, and if there are too many,
 * the one half that has been away longer. */
static void prune(struct entries *entries, uint64_t now_ns) {
  size_t absent = 0;
  uint64_t longest_ns = 0;
  for (size_t i = 0; i < entries->count; i++) {
    struct entry *entry = entries->items[i];
    if (entry->is_seen || !entry->name.is_settled)
      entry->seen_ns = now_ns;
    entry->is_seen = false;
    absent += entry->seen_ns != now_ns;
    longest_ns = IGPU_MAX(longest_ns, now_ns - entry->seen_ns);
  }
  const uint64_t limit_ns = absent > MOST_ABSENT ? longest_ns / 2 : DAY_NS;
  size_t kept = 0;
  for (size_t i = 0; i < entries->count; i++)
    if (now_ns - entries->items[i]->seen_ns > limit_ns)
      free(entries->items[i]);
    else
      entries->items[kept++] = entries->items[i];
  entries->count = kept;
}

/* The second check lets the other stores go on without one that hangs. */
static void run_lookups(struct igpu_name_cache *self, uint64_t wait_ns) {
  enum { SLICES = 2 };
  bool is_wanted = false;
  for (size_t i = 0; i < self->entries.count; i++)
    is_wanted |= self->entries.items[i]->lookup == WANTED ||
                 (self->entries.items[i]->lookup == SOUGHT &&
                  !self->entries.items[i]->name.is_settled);
  if (!is_wanted)
    return;
  igpu_task_runner_start(&self->runner);
  for (int slice = 0; slice <= SLICES; slice++) {
    if (igpu_task_runner_wait(&self->runner,
                              igpu_now_ns() + wait_ns / (SLICES + 1)))
      return;
    igpu_task_runner_check(&self->runner);
  }
}

/* An id that a store does not list is no fault, as with a user from LDAP. */
static void log_missing(struct igpu_name_cache *self, const struct entry *entry,
                        struct igpu_sink *sink) {
  const bool has_answer = entry->lookup == ANSWERED;
  const bool is_unlisted = has_answer && entry->code == -ESRCH;
  uint64_t *due_ns = &self->log_due_ns[entry->store][is_unlisted];
  if (entry->seen_ns >= *due_ns &&
      igpu_sink_log(sink, is_unlisted ? IGPU_INFO : IGPU_WARNING,
                    "names: some %s keep their ids: %s",
                    owners_of[entry->store],
                    has_answer ? self->errors[entry->store][is_unlisted].text
                               : "their files have not been read in time; look "
                                 "for a file system that hangs"))
    *due_ns = entry->seen_ns + DAY_NS;
}

/* The kubelet makes a container's link only after it has started it, and a
 * fault may pass. */
static bool may_come_later(const struct entry *entry) {
  if (entry->code == -ESRCH)
    return entry->store == IGPU_STORE_POD_CONTAINERS && entry->updates <= 1;
  return entry->code < 0 && entry->code != -ENOENT && entry->code != -E2BIG;
}

static void take_answer(struct entry *entry) {
  entry->name.is_settled = true;
  entry->is_missing = entry->lookup != ANSWERED || entry->code < 0;
  if (!entry->is_missing)
    entry->name.readable = entry->answer;
}

static void settle(struct entry *entry) {
  const bool has_answer = entry->lookup == ANSWERED;
  if (++entry->updates < MOST_UPDATES &&
      (!has_answer || may_come_later(entry))) {
    if (has_answer)
      entry->lookup = WANTED;
    return;
  }
  take_answer(entry);
}

void igpu_name_cache_update(struct igpu_name_cache *self, uint64_t wait_ns,
                            struct igpu_sink *sink) {
  pthread_mutex_lock(&self->runner.lock);
  prune(&self->entries, igpu_now_ns());
  run_lookups(self, wait_ns);
  for (size_t i = 0; i < self->entries.count; i++) {
    struct entry *entry = self->entries.items[i];
    if (!entry->name.is_settled)
      settle(entry);
    if (entry->is_missing) {
      log_missing(self, entry, sink);
      entry->lookup = ANSWERED;
      entry->is_missing = false;
    }
  }
  pthread_mutex_unlock(&self->runner.lock);
}

void igpu_name_cache_poll(struct igpu_name_cache *self) {
  bool is_wanted = false;
  pthread_mutex_lock(&self->runner.lock);
  for (size_t i = 0; i < self->entries.count; i++) {
    struct entry *entry = self->entries.items[i];
    const bool has_answer =
        !entry->name.is_settled && entry->lookup == ANSWERED;
    if (has_answer && !may_come_later(entry))
      take_answer(entry);
    else if (has_answer && entry->code == -ESRCH)
      entry->lookup = WANTED;
    is_wanted |= entry->lookup == WANTED;
  }
  if (is_wanted)
    igpu_task_runner_start(&self->runner);
  pthread_mutex_unlock(&self->runner.lock);
}
