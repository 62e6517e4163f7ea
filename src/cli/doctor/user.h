/* For --user: checks with the privileges of another user. */
#ifndef IGPU_CLI_DOCTOR_USER_H
#define IGPU_CLI_DOCTOR_USER_H

#include "base/error.h"

#include <pwd.h>

/* By name or number. NULL, with `error`, if there is none. */
const struct passwd *igpu_user_find(const char *name, struct igpu_error *error);

/* It has no capabilities, unless `pid` is a process of that user: then it has
 * those of that process. `pid` may be 0. */
int igpu_user_become(const struct passwd *user, unsigned pid,
                     struct igpu_error *error);

#endif
