/* Numbers and names from text that we did not write. */
#ifndef IGPU_BASE_TEXT_H
#define IGPU_BASE_TEXT_H

#include "base/base.h"

/* With a GPU or a group in front, a name fits collectd's 127 bytes. */
enum { IGPU_NAME_SIZE = 96 };

/* An owner's name as its maker spelt it. The longest is a pod's, with its
 * namespace. */
enum { IGPU_TRUE_NAME_SIZE = 320 };

/* Copies up to the first NUL, and as much as fits. */
void igpu_text_to_true_name(char name[IGPU_TRUE_NAME_SIZE], const char *text,
                            size_t length);

/* Reads the digits at the start of `text` in base 10 or 16, where "0x" may come
 * first. Returns the bytes used: 0 if there is no digit or the number
 * overflows. */
size_t igpu_text_number(const char *text, size_t length, unsigned base,
                        uint64_t *number);

/* True if `text` is `prefix`, a decimal number and nothing else, as "card1" is.
 */
bool igpu_text_numbered(const char *text, const char *prefix, unsigned *number);

/* Makes a part of a series name: every byte outside A-Za-z0-9_ becomes '_', an
 * empty text "unknown", and one too long for `size` (at least 16) ends in a
 * hash of the whole, since cutting alone would merge series. */
void igpu_text_to_name(char *name, size_t size, const char *text,
                       size_t length);

/* The same, but '-' stays. That is for an owner, the last part of an instance.
 */
void igpu_text_to_owner(char *name, size_t size, const char *text,
                        size_t length);

/* True if igpu_text_to_name would leave `text` as it is. */
bool igpu_text_is_name(const char *text, size_t size);

/* Replaces every byte that is not printable ASCII with '?'. */
void igpu_text_make_printable(char *text);

#endif
