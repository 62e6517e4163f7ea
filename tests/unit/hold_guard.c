/* A user of the guard for each GPU, which a test drives. It answers each line
 * of its input with one line. A line is a GPU's index and one of these:
 *
 *   arm          gives the code, and after a failure its text
 *   count        gives the number of times that the user has let go
 *   lock, unlock
 *   stick        makes letting go last until `unstick`
 *   read PATH    gives the file's text
 *   fork         leaves a child behind, for as long as the input is open
 *   suspend, resume
 *   free */
#include "device/discovery.h"
#include "device/guard.h"
#include "linux/files.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct holder {
  struct igpu_guard_user *user;
  atomic_uint count;
} holders[IGPU_MAX_GPUS];

static pthread_mutex_t obstacle = PTHREAD_MUTEX_INITIALIZER;

static void let_go(void *context) {
  pthread_mutex_lock(&obstacle);
  pthread_mutex_unlock(&obstacle);
  ((struct holder *)context)->count++;
}

static void leave_child(void) {
  if (fork() != 0)
    return;
  poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1);
  _exit(0);
}

static int obey(struct holder *holder, const char *order,
                struct igpu_error *text) {
  int code = 0;
  if (strcmp(order, "arm") == 0) {
    igpu_guard_lock(holder->user);
    code = igpu_guard_arm(holder->user, text);
    igpu_guard_unlock(holder->user);
  } else if (strcmp(order, "count") == 0) {
    code = (int)holder->count;
  } else if (strcmp(order, "lock") == 0) {
    igpu_guard_lock(holder->user);
  } else if (strcmp(order, "unlock") == 0) {
    igpu_guard_unlock(holder->user);
  } else if (strcmp(order, "stick") == 0) {
    pthread_mutex_lock(&obstacle);
  } else if (strcmp(order, "unstick") == 0) {
    pthread_mutex_unlock(&obstacle);
  } else if (strncmp(order, "read ", 5) == 0) {
    code = igpu_file_text(NULL, text->text, sizeof text->text, "%s", order + 5);
  } else if (strcmp(order, "fork") == 0) {
    leave_child();
  } else if (strcmp(order, "suspend") == 0) {
    igpu_guard_suspend();
  } else if (strcmp(order, "resume") == 0) {
    igpu_guard_resume();
  } else if (strcmp(order, "free") == 0) {
    igpu_guard_user_free(holder->user);
    holder->user = NULL;
  } else {
    abort();
  }
  return code;
}

int main(void) {
  static struct igpu_discovery found;
  struct igpu_error error;
  if (igpu_discovery_scan(&found, &error) < 0)
    return 1;
  for (size_t i = 0; i < found.count; i++)
    holders[i].user =
        igpu_guard_user_new(&found.devices[i], let_go, &holders[i]);
  for (char line[512]; fgets(line, sizeof line, stdin);) {
    line[strcspn(line, "\n")] = '\0';
    struct igpu_error text = {""};
    const int code = obey(&holders[line[0] - '0'], line + 2, &text);
    printf("%d %s\n", code, text.text);
    fflush(stdout);
  }
  for (size_t i = 0; i < found.count; i++)
    igpu_guard_user_free(holders[i].user);
  igpu_discovery_release(&found);
  return 0;
}
