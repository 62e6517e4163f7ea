/* The JSON holds secrets, such as a container's environment. jsmn only marks
 * where each value lies in the caller's text, so it copies none of them. */
#include "linux/name_text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>

enum {
  /* A runtime writes some 15 bytes for each value. This bounds the memory. */
  FEWEST_BYTES_PER_TOKEN = 4,
  SPARE_TOKENS = 64,
  MOST_CLOSINGS = 64,
  SHORTEST_ID = 12 /* a link's name is cut at 255 bytes */
};

static int set_name(char name[IGPU_TRUE_NAME_SIZE], struct igpu_span text) {
  if (text.length == 0)
    return -ESRCH;
  igpu_text_to_true_name(name, text.at, text.length);
  return 0;
}

/* Removes and returns all after the last `separator`, or all. */
static struct igpu_span cut_last(struct igpu_span *text, char separator) {
  const char *at =
      text->length ? memrchr(text->at, separator, text->length) : NULL;
  const size_t kept = at ? (size_t)(at - text->at) : 0;
  struct igpu_span last = *text;
  igpu_span_skip(&last, kept + (at != NULL));
  text->length = kept;
  return last;
}

int igpu_name_in_pod_folder(struct igpu_span text, const char *id,
                            struct igpu_readable_name *found) {
  const struct igpu_span uid = cut_last(&text, '_');
  struct igpu_span pod = text;
  const struct igpu_span namespace = igpu_span_cut(&pod, '_');
  if (!igpu_span_is(uid, id) || pod.length == 0 ||
      set_name(found->namespace, namespace) < 0)
    return -ESRCH;
  return set_name(found->name, text);
}

int igpu_name_in_container_link(struct igpu_span text, const char *id,
                                struct igpu_readable_name *found) {
  if (!igpu_span_suffix(&text, ".log"))
    return -ESRCH;
  const struct igpu_span digits = cut_last(&text, '-');
  const struct igpu_span pod = igpu_span_cut(&text, '_');
  const struct igpu_span namespace = igpu_span_cut(&text, '_');
  if (digits.length < SHORTEST_ID || digits.length > strlen(id) ||
      memcmp(digits.at, id, digits.length) != 0 || text.length == 0)
    return -ESRCH;
  char whole[256];
  snprintf(whole, sizeof whole, "%.*s_%.*s_%.*s", (int)namespace.length,
           namespace.at, (int)pod.length, pod.at, (int)text.length, text.at);
  return set_name(found->name, (struct igpu_span){whole, strlen(whole)});
}

int igpu_name_in_passwd(struct igpu_span text, const char *id,
                        struct igpu_readable_name *found) {
  while (text.length > 0) {
    struct igpu_span line = igpu_span_cut(&text, '\n');
    const struct igpu_span login = igpu_span_cut(&line, ':');
    igpu_span_cut(&line, ':');
    if (login.length > 0 && !strchr("#+-", login.at[0]) &&
        igpu_span_is(igpu_span_cut(&line, ':'), id))
      return set_name(found->name, login);
  }
  return -ESRCH;
}

/* A token's parent is its array or object, or else its key. */
struct json {
  const char *text;
  jsmntok_t *tokens;
  int count;
};

/* jsmn takes quadratic time for brackets that close with no value between. */
static bool is_too_deep(struct igpu_span text) {
  unsigned closings = 0;
  for (size_t i = 0; i < text.length && closings <= MOST_CLOSINGS; i++)
    if (text.at[i] == ']' || text.at[i] == '}')
      closings++;
    else if (!strchr(" \t\r\n,:", text.at[i]))
      closings = 0;
  return closings > MOST_CLOSINGS;
}

/* Free `tokens` after a failure too. */
static int parse(struct igpu_span text, jsmntype_t type, struct json *json) {
  const size_t most = text.length / FEWEST_BYTES_PER_TOKEN + SPARE_TOKENS;
  *json = (struct json){text.at, malloc(most * sizeof *json->tokens), 0};
  if (!json->tokens)
    return -ENOMEM;
  if (is_too_deep(text))
    return -EBADMSG;
  jsmn_parser parser;
  jsmn_init(&parser);
  json->count =
      jsmn_parse(&parser, text.at, text.length, json->tokens, (unsigned)most);
  return json->count > 0 && json->tokens[0].type == type ? 0 : -EBADMSG;
}

/* Empty unless there is such a token, and it is a string. */
static struct igpu_span string_at(const struct json *json, int at) {
  if (at < 0 || json->tokens[at].type != JSMN_STRING)
    return (struct igpu_span){"", 0};
  const jsmntok_t *token = &json->tokens[at];
  return (struct igpu_span){json->text + token->start,
                            (size_t)(token->end - token->start)};
}

/* A key's value or an array's first item, or -1. */
static int first_child(const struct json *json, int at) {
  return at >= 0 && at + 1 < json->count && json->tokens[at + 1].parent == at
             ? at + 1
             : -1;
}

/* The value of one of the object's own keys, or -1. */
static int member(const struct json *json, int object, const char *key) {
  for (int at = object + 1;
       at < json->count && json->tokens[at].start < json->tokens[object].end;
       at++)
    if (json->tokens[at].parent == object &&
        igpu_span_is(string_at(json, at), key))
      return first_child(json, at);
  return -1;
}

int igpu_name_in_docker_config(struct igpu_span text, const char *id,
                               struct igpu_readable_name *found) {
  struct json json;
  int code = parse(text, JSMN_OBJECT, &json);
  if (code == 0) {
    struct igpu_span name = string_at(&json, member(&json, 0, "Name"));
    igpu_span_prefix(&name, "/");
    code = igpu_span_is(string_at(&json, member(&json, 0, "ID")), id)
               ? set_name(found->name, name)
               : -ESRCH;
  }
  free(json.tokens);
  return code;
}

int igpu_name_in_podman_list(struct igpu_span text, const char *id,
                             struct igpu_readable_name *found) {
  struct json json;
  const int parsed = parse(text, JSMN_ARRAY, &json);
  int code = parsed < 0 ? parsed : -ESRCH;
  for (int at = 1; code == -ESRCH && at < json.count; at++)
    if (json.tokens[at].parent == 0 &&
        igpu_span_is(string_at(&json, member(&json, at, "id")), id))
      code = set_name(
          found->name,
          string_at(&json, first_child(&json, member(&json, at, "names"))));
  free(json.tokens);
  return code;
}
