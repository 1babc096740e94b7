// `generate LM.tenon COUNT TOKEN...` goes on from a prompt's token ids with the COUNT likeliest
// ones, and prints them. The program is one that `tenon.export_generator` wrote.
#include <stdio.h>
#include <stdlib.h>
#include <tenon.h>

static void require(int holds, const char *subject, const char *otherwise) {
  if (!holds) {
    fprintf(stderr, "%s: %s\n", subject, otherwise ? otherwise : tenon_error());
    exit(1);
  }
}

static int64_t parse(const char *text) {
  char *end = NULL;
  int64_t number = strtoll(text, &end, 10);
  require(*text != '\0' && *end == '\0', text, "is not a number");
  return number;
}

/// Appends tokens to the session, and gives the likeliest next one.
static int64_t append(const tenon_program *session, int64_t *tokens, int64_t count) {
  const int64_t *shapes[] = {(const int64_t[]){1, count}};
  tenon_program *step = tenon_specialize(session, shapes, 1);
  require(step != NULL && tenon_result_count(step) == 1, "cannot take the tokens", NULL);
  size_t bytes = tenon_result(step, 0)->bytes;
  float *logits = malloc(bytes);
  require(logits != NULL, "the logits", "out of memory");

  tenon_buffer input = {tokens, count * sizeof *tokens}, result = {logits, bytes};
  require(tenon_run(step, &input, 1, &result, 1) == 0, "cannot run", NULL);
  size_t likeliest = 0;
  for (size_t token = 1; token < bytes / sizeof *logits; ++token)
    if (logits[token] > logits[likeliest])
      likeliest = token;
  free(logits);
  tenon_free(step);
  return (int64_t)likeliest;
}

int main(int argc, char **argv) {
  require(argc >= 4, "usage", "generate LM.tenon COUNT TOKEN...");
  tenon_program *program = tenon_load(argv[1], 0, 0);
  require(program != NULL, "cannot load", NULL);
  require(tenon_input_count(program) == 1 && tenon_input(program, 0)->rank == 2, argv[1],
          "does not take one matrix of token ids");
  tenon_program *session = tenon_session(program);
  require(session != NULL, "cannot begin a session", NULL);

  int64_t count = argc - 3, tokens[count];
  for (int64_t i = 0; i < count; ++i)
    tokens[i] = parse(argv[3 + i]);
  for (int64_t left = parse(argv[2]); left > 0; --left) {
    tokens[0] = append(session, tokens, count);
    count = 1;
    printf("%lld\n", (long long)tokens[0]);
  }
  tenon_free(session);
  tenon_free(program);
}
