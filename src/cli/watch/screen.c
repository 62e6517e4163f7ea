#include "cli/watch/screen.h"

#include "cli/watch/layout.h"
#include "device/guard.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
static struct termios usual;
static bool has_keys;
static volatile sig_atomic_t is_taken;

/* This and the next three are safe in a signal handler. */
static void send(const char *sequence) {
  const ssize_t ignored = write(STDOUT_FILENO, sequence, strlen(sequence));
  (void)ignored;
}

/* A job in the background is stopped if it changes the terminal's modes. */
static bool is_in_foreground(void) {
  return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* The second screen, no cursor, no line wrap. */
static void take_terminal(void) {
  struct termios quiet = usual;
  quiet.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
  is_taken = true;
  if (has_keys)
    tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
  send("\033[?1049h\033[?25l\033[?7l");
}

static void restore_terminal(void) {
  if (!is_taken)
    return;
  send("\033[?7h\033[?25h\033[?1049l");
  if (has_keys && is_in_foreground())
    tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  is_taken = false;
}

/* After a stop, the next drawing in the foreground takes the terminal again. */
static void on_signal(int number) {
  if (number == SIGWINCH)
    return;
  restore_terminal();
  if (number == SIGTSTP) {
    igpu_guard_suspend();
    raise(SIGSTOP);
    igpu_guard_resume();
  } else {
    signal(number, SIG_DFL);
    raise(number);
  }
}

static void handle_signals(void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler,
                                   .sa_flags = SA_RESTART};
  for (size_t i = 0; i < IGPU_COUNT(ending_signals); i++)
    sigaction(ending_signals[i], &action, NULL);
  sigaction(SIGWINCH, &action, NULL);
}

void igpu_screen_enter(void) {
  has_keys = is_in_foreground() && tcgetattr(STDIN_FILENO, &usual) == 0;
  handle_signals(on_signal);
  take_terminal();
}

void igpu_screen_leave(void) {
  fflush(stdout);
  restore_terminal();
  handle_signals(SIG_DFL);
}

bool igpu_screen_draw(struct igpu_view view, struct igpu_controls *controls) {
  if (has_keys && !is_in_foreground())
    return true;
  if (!is_taken)
    take_terminal();
  view.terminal = igpu_terminal(STDOUT_FILENO);
  const bool is_whole = igpu_layout_draw(view, controls, has_keys);
  fflush(stdout);
  return is_whole;
}

void igpu_screen_wait(uint64_t timeout_ns, struct igpu_controls *controls,
                      const struct igpu_gpus *gpus) {
  struct pollfd input = {.fd = has_keys && is_taken ? STDIN_FILENO : -1,
                         .events = POLLIN};
  const struct timespec timeout = igpu_timespec(timeout_ns);
  if (ppoll(&input, 1, &timeout, NULL) <= 0)
    return;
  char keys[4096]; /* all that a terminal holds, so that no sequence is cut */
  const ssize_t length = read(STDIN_FILENO, keys, sizeof keys);
  if (length > 0)
    igpu_controls_press(controls, (struct igpu_span){keys, (size_t)length},
                        gpus);
  else
    controls->has_quit = true;
}
