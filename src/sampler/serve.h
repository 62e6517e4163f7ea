/* Streams every tile and answers the parent's questions. */
#ifndef IGPU_SAMPLER_SERVE_H
#define IGPU_SAMPLER_SERVE_H

#include "sampler/groups.h"

/* Returns, with all streams closed, when the parent has had enough or a stream
 * fails. */
int igpu_serve(const struct igpu_ze *ze, const struct igpu_choice *choice,
               const struct igpu_wire_start *start, struct igpu_error *error);

/* Waits for the parent's next message, which must be of this type and size.
 * -EPIPE if it has hung up. */
int igpu_receive(enum igpu_wire_type type, void *body, size_t size);

/* To the parent. */
int igpu_send(enum igpu_wire_type type, const void *body, size_t size);

#endif
