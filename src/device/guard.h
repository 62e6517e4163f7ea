/* The guard lets us close what is open on a GPU before the GPU is unbound,
 * removed or reconfigured, which would otherwise crash some kernels.
 *
 * Each such change starts by opening a file in sysfs. Through fanotify, the
 * guard makes that `open` wait until its users have let go. One thread serves
 * all users in the process. It needs CAP_SYS_ADMIN. */
#ifndef IGPU_DEVICE_GUARD_H
#define IGPU_DEVICE_GUARD_H

#include "base/error.h"
#include "device/device.h"

/* Something that holds one GPU: its perf events, or a sampler. */
struct igpu_guard_user;

/* `let_go` is called on a thread of the guard, with the user's lock held. It
 * closes all that the user holds of the GPU, and may be called when that is
 * nothing. NULL if memory is short. */
struct igpu_guard_user *igpu_guard_user_new(const struct igpu_device *device,
                                            void (*let_go)(void *context),
                                            void *context);

/* Without the lock. Once it has returned, `let_go` is not called again. Accepts
 * NULL. */
void igpu_guard_user_free(struct igpu_guard_user *user);

/* Hold the lock to open, use or close what `let_go` closes. A change waits for
 * it, though for 4 s at most, so do nothing else that may block meanwhile. */
void igpu_guard_lock(struct igpu_guard_user *user);
void igpu_guard_unlock(struct igpu_guard_user *user);

/* With the lock held, before each opening. After 0, `let_go` is called before
 * the next change. -EBUSY while a change may be under way: open nothing, and
 * try again later. Any other code says that the GPU cannot be guarded. The
 * error gives the cause and the fix. */
int igpu_guard_arm(struct igpu_guard_user *user, struct igpu_error *error);

/* For a command that is about to be stopped, and then cannot answer: has all
 * users let go, and holds no open up. Until it is resumed, arming gives -EBUSY.
 * Both are safe in a signal handler. */
void igpu_guard_suspend(void);
void igpu_guard_resume(void);

#endif
