/* Makes locks last as long as the user's COMMAND, even if this process is
 * killed.
 *
 * The command inherits the locked files. It may close them, or hand them to a
 * daemon that it leaves behind. So the keeper, a process of ours, holds them
 * too, and unlocks them when the command ends. */
#ifndef IGPU_CLI_KEEPER_H
#define IGPU_CLI_KEEPER_H

#include "base/base.h"

/* Runs the command and returns its status, or says why it cannot and returns
 * the status for that. `fds` are unlocked by then, and stay the caller's. */
int igpu_keeper_run(char **words, const int *fds, size_t count);

#endif
