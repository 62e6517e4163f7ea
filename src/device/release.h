/* Has everything of ours let go of a GPU, so that it can be unbound or changed.
 *
 * A request is a file in /run that is named for the GPU. It holds while it has
 * a write lock, or until the time that is written in it. Whatever uses a GPU
 * marks it first, and then looks for a request. Whoever makes a request then
 * waits for the marks to go. So both never go ahead.
 *
 * Everybody may read such a file, and so keep others from locking it. A request
 * therefore takes the first of ADDRESS.release, ADDRESS.1.release and so on
 * that it can lock. A new file is locked before anybody else can open it. */
#ifndef IGPU_DEVICE_RELEASE_H
#define IGPU_DEVICE_RELEASE_H

#include "base/error.h"
#include "linux/locks.h"
#include "linux/pci.h"

#define IGPU_RELEASED "the GPU is left alone for 'intel-gpu-metrics release'"

/* One mark is in sysfs and one in /run, since a container may share only one of
 * those with its host. Zeroed, it has none. */
enum { IGPU_USE_MARKS = 2 };
struct igpu_use {
  size_t count;
  int fds[IGPU_USE_MARKS];
  bool is_marked; /* false if descriptors were short, for example */
};

/* Sets the marks, and returns whether the GPU may be used. */
bool igpu_use_begin(struct igpu_use *use, const char *address);
void igpu_use_end(struct igpu_use *use);

/* Where igpu_use_begin sets its marks. */
void igpu_use_places(const char *address,
                     struct igpu_mark_place places[IGPU_USE_MARKS]);

/* A request that is there but cannot be read counts. */
bool igpu_release_is_requested(const char *address);

/* The request holds until the descriptor that is returned is unlocked, or
 * closed with all its copies. Touching it makes the plugin look before its next
 * read. */
int igpu_release_request(const char *address, struct igpu_error *error);

/* Makes the request hold for at least this long from now. */
int igpu_release_extend(int request, uint64_t duration_ns,
                        struct igpu_error *error);

#endif
