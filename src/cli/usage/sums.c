#include "cli/usage/sums.h"

#include "cli/command.h"
#include "ledger/schema.h"

#define SEPARATORS ",\n"

void igpu_owner_sum_add(struct igpu_owner_sum *sum,
                        const double of[IGPU_SUM_COUNT]) {
  for (int i = 0; i < IGPU_SUM_COUNT; i++)
    sum->of[i] = i == IGPU_SUM_PEAK_BYTES || isnan(sum->of[i] + of[i])
                     ? fmax(sum->of[i], of[i])
                     : sum->of[i] + of[i];
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static int by_name(const void *left, const void *right) {
  const struct igpu_owner_sum *a = left, *b = right;
  const int order = strcmp(a->name, b->name);
  return order ? order : strcmp(a->kind, b->kind);
}

static int by_use(const void *left, const void *right) {
  const struct igpu_owner_sum *a = left, *b = right;
  int order = strcmp(a->kind, b->kind);
  if (!order) {
    const double x = fmax(a->of[IGPU_SUM_USED_S], -1),
                 y = fmax(b->of[IGPU_SUM_USED_S], -1);
    order = (x < y) - (x > y);
  }
  return order ? order : strcmp(a->name, b->name);
}

/* Moves to a list's next name, past the `*length` bytes of the last. */
static bool next_part(const char **at, size_t *length) {
  *at += *length;
  *at += strspn(*at, SEPARATORS);
  *length = strcspn(*at, SEPARATORS);
  return *length > 0;
}

static bool add_name(struct igpu_owned_texts *names, const char *text,
                     size_t length) {
  return IGPU_ARRAY_RESERVE(names, names->count + 1) &&
         (names->items[names->count++] = strndup(text, length));
}

int igpu_owner_sums_start(struct igpu_owner_sums *sums,
                          const struct igpu_texts *values,
                          struct igpu_error *error) {
  *sums = (struct igpu_owner_sums){
      .unattributed = IGPU_NO_SUM, .nameless = IGPU_NO_SUM, .values = values};
  for (size_t i = 0; i < values->count; i++) {
    const char *at = values->items[i];
    bool has_room = add_name(&sums->names, at, strlen(at));
    for (size_t length = 0; has_room && next_part(&at, &length);)
      has_room = add_name(&sums->names, at, length);
    if (!has_room)
      return igpu_out_of_memory(error);
  }
  IGPU_ARRAY_SORT(&sums->names, by_text);
  return 0;
}

void igpu_owner_sums_release(struct igpu_owner_sums *sums) {
  for (size_t i = 0; i < sums->owners.count; i++)
    free(sums->owners.items[i].kind);
  for (size_t i = 0; i < sums->names.count; i++)
    free(sums->names.items[i]);
  free(sums->owners.items);
  free(sums->names.items);
  free(sums->kind);
}

static void merge(struct igpu_owner_sums *sums) {
  struct igpu_owner_sum *items = sums->owners.items;
  IGPU_ARRAY_SORT(&sums->owners, by_name);
  size_t kept = 0;
  for (size_t i = 0; i < sums->owners.count; i++) {
    if (kept && by_name(&items[kept - 1], &items[i]) == 0) {
      igpu_owner_sum_add(&items[kept - 1], items[i].of);
      free(items[i].kind);
    } else {
      items[kept++] = items[i];
    }
  }
  sums->merged = sums->owners.count = kept;
}

/* An owner's rows follow each other in a ledger. Those of other ledgers are
 * merged whenever the list has grown fourfold, which bounds its size. */
bool igpu_owner_sums_add(struct igpu_owner_sums *sums, const char *kind,
                         const char *name, const double of[IGPU_SUM_COUNT]) {
  struct igpu_owner_sum_list *owners = &sums->owners;
  if (strcmp(kind, IGPU_LEDGER_UNATTRIBUTED) == 0) {
    sums->unattributed.name = "";
    igpu_owner_sum_add(&sums->unattributed, of);
    return true;
  }
  if (!sums->kind && !(sums->kind = strdup(kind)))
    return false;
  sums->has_other_kinds |= strcmp(kind, sums->kind) != 0;
  if (!*name) {
    igpu_owner_sum_add(&sums->nameless, (double[]){NAN, of[IGPU_SUM_USED_S],
                                                   of[IGPU_SUM_JOULES], NAN});
    return true;
  }
  if (sums->names.count && !IGPU_ARRAY_FIND(&sums->names, &name, by_text))
    return true;
  struct igpu_owner_sum *sum =
      owners->count ? &owners->items[owners->count - 1] : NULL;
  if (!sum || strcmp(sum->name, name) != 0 || strcmp(sum->kind, kind) != 0) {
    if (owners->count > 4 * sums->merged)
      merge(sums);
    char *texts = IGPU_ARRAY_RESERVE(owners, owners->count + 1)
                      ? malloc(strlen(kind) + strlen(name) + 2)
                      : NULL;
    if (!texts)
      return false;
    sum = &owners->items[owners->count++];
    *sum = IGPU_NO_SUM;
    sum->kind = texts;
    sum->name = texts = stpcpy(texts, kind) + 1;
    stpcpy(texts, name);
  }
  igpu_owner_sum_add(sum, of);
  return true;
}

struct part {
  const char *text;
  size_t length;
};

static int by_part(const void *key, const void *item) {
  const struct part *part = key;
  const char *name = ((const struct igpu_owner_sum *)item)->name;
  const int order = strncmp(part->text, name, part->length);
  return order ? order : -(name[part->length] != '\0');
}

/* Chooses the owners of that name, of any kind. False if there is none. */
static bool choose(struct igpu_owner_sum_list *owners, struct part part) {
  const size_t first = IGPU_ARRAY_PLACE(owners, &part, by_part);
  size_t i = first;
  for (; i < owners->count && by_part(&part, &owners->items[i]) == 0; i++)
    owners->items[i].is_chosen = true;
  return i > first;
}

/* A value is a list only if no owner has all of it for a name. */
static void choose_named(struct igpu_owner_sums *sums) {
  struct part missing = {0};
  size_t missed = 0;
  for (size_t i = 0; i < sums->values->count; i++) {
    const char *value = sums->values->items[i];
    if (choose(&sums->owners, (struct part){value, strlen(value)}))
      continue;
    for (struct part part = {value, 0}; next_part(&part.text, &part.length);)
      if (!choose(&sums->owners, part) && missed++ == 0)
        missing = part;
  }
  if (missed == 1)
    igpu_say("no use is recorded for '%.*s'", (int)missing.length,
             missing.text);
  else if (missed)
    igpu_say("no use is recorded for '%.*s' and %zu more of the names",
             (int)missing.length, missing.text, missed - 1);
}

void igpu_owner_sums_finish(struct igpu_owner_sums *sums) {
  struct igpu_owner_sum_list *owners = &sums->owners;
  merge(sums);
  choose_named(sums);
  size_t kept = 0;
  for (size_t i = 0; i < owners->count; i++) {
    if (owners->items[i].is_chosen || !sums->names.count)
      owners->items[kept++] = owners->items[i];
    else
      free(owners->items[i].kind);
  }
  owners->count = kept;
  IGPU_ARRAY_SORT(owners, by_use);
  if (!sums->unattributed.name)
    igpu_owner_sum_add(&sums->unattributed, (double[]){NAN, 0, 0, NAN});
  if (!sums->has_other_kinds)
    igpu_owner_sum_add(&sums->unattributed, sums->nameless.of);
}
