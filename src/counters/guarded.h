/* Ends a GPU's sampler before the GPU is unbound, removed or reconfigured. A
 * stream would crash xe then, and i915 would wait for it to close. */
#ifndef IGPU_COUNTERS_GUARDED_H
#define IGPU_COUNTERS_GUARDED_H

#include "counters/sampler.h"

/* How the warning about a stream without a guard starts. */
#define IGPU_UNGUARDED                                                         \
  "an unbind of this GPU while its counters stream can crash the kernel: "

/* It serves one sampler after another, since the guard knows who has a file
 * open only for as long as it has a user. */
struct igpu_guarded;

/* Like igpu_sampler_start, but -ESHUTDOWN while a change is under way.
 * `*guarded` is NULL at first. If the stream cannot be guarded it starts all
 * the same. Where that risks a crash, `warning` says why; otherwise it is "".
 */
int igpu_guarded_start(struct igpu_guarded **guarded,
                       const struct igpu_request *request, int lease,
                       const struct igpu_listener *listener,
                       struct igpu_sampler **sampler,
                       struct igpu_error *warning, struct igpu_error *error);

/* Before the sampler is freed. Both accept NULL. */
void igpu_guarded_forget_sampler(struct igpu_guarded *guarded);
void igpu_guarded_free(struct igpu_guarded *guarded);

#endif
