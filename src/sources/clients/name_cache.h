/* The readable names of one GPU's owners. They are looked up on a thread of
 * their own, and a store that hangs holds up neither a read nor another store.
 */
#ifndef IGPU_SOURCES_CLIENTS_NAME_CACHE_H
#define IGPU_SOURCES_CLIENTS_NAME_CACHE_H

#include "linux/name_files.h"
#include "model/sink.h"

/* Once it is settled it never changes. */
struct igpu_cached_name {
  bool is_settled;
  struct igpu_readable_name readable; /* "" if it was not found */
};

struct igpu_name_cache;

int igpu_name_cache_new(const struct igpu_name_folders *folders,
                        struct igpu_name_cache **cache);

/* Does not wait for a lookup that hangs. */
void igpu_name_cache_free(struct igpu_name_cache *cache);

/* NULL if memory is short. The result is valid until it is settled, and then
 * until the next update. */
const struct igpu_cached_name *
igpu_name_cache_get(struct igpu_name_cache *cache, enum igpu_name_store store,
                    const char *id);

/* Between reads: starts the lookups that are due, and settles the names that
 * have come. It waits for none. */
void igpu_name_cache_poll(struct igpu_name_cache *cache);

/* Once in each read. Starts the lookups that are due, waits up to `wait_ns` if
 * there are new ones, and logs why a name is missing. A name that has not come
 * by its third update is settled as not found. */
void igpu_name_cache_update(struct igpu_name_cache *cache, uint64_t wait_ns,
                            struct igpu_sink *sink);

#endif
