// `run-raw PROGRAM.tenon INPUT...` runs a program on files of raw elements, and prints its
// signature and the first elements of each f32 result.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon.h>

static void require(int holds, const char *subject, const char *otherwise) {
  if (!holds) {
    fprintf(stderr, "%s: %s\n", subject, otherwise ? otherwise : tenon_error());
    exit(1);
  }
}

static tenon_buffer describe_and_allocate(const tenon_tensor *tensor) {
  printf("%s: %s", tensor->name, tensor->dtype);
  for (size_t dim = 0; dim < tensor->rank; ++dim)
    printf("[%lld]", (long long)tensor->shape[dim]);
  printf("\n");
  tenon_buffer buffer = {malloc(tensor->bytes + 1), tensor->bytes};
  require(buffer.data != NULL, tensor->name, "out of memory");
  return buffer;
}

int main(int argc, char **argv) {
  require(argc >= 2, "usage", "run-raw PROGRAM.tenon INPUT...");
  tenon_program *program = tenon_load(argv[1], 0, 0);
  require(program != NULL, "cannot load", NULL);
  size_t inputs = tenon_input_count(program), results = tenon_result_count(program);
  require((size_t)argc - 2 == inputs, argv[1], "give one file for each input");

  tenon_buffer buffers[inputs + results + 1];
  for (size_t i = 0; i < inputs; ++i) {
    buffers[i] = describe_and_allocate(tenon_input(program, i));
    FILE *file = fopen(argv[2 + i], "rb");
    require(file && fread(buffers[i].data, 1, buffers[i].bytes + 1, file) == buffers[i].bytes,
            argv[2 + i], "cannot be read, or is not of the input's size");
    fclose(file);
  }
  for (size_t i = 0; i < results; ++i)
    buffers[inputs + i] = describe_and_allocate(tenon_result(program, i));

  require(tenon_run(program, buffers, inputs, buffers + inputs, results) == 0, "cannot run", NULL);

  for (size_t i = 0; i < results; ++i) {
    const tenon_tensor *result = tenon_result(program, i);
    const float *values = buffers[inputs + i].data;
    if (strcmp(result->dtype, "float32") == 0)
      for (size_t k = 0; k < 8 && k < result->bytes / sizeof *values; ++k)
        printf("%s[%zu] = %g\n", result->name, k, values[k]);
  }
  for (size_t i = 0; i < inputs + results; ++i)
    free(buffers[i].data);
  tenon_free(program);
}
