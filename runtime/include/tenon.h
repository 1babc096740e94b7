// Tenon's C API: loads a .tenon file and runs it. Link with libtenon, which needs no LLVM.
// Every function may be called from any thread, and any number of threads may run one program.
#ifndef TENON_H
#define TENON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_program tenon_program;

/// An input or a result: dense, row-major elements. It lives as long as its program.
typedef struct {
  const char *name;     ///< The model's own, or else `argN` or `resultN`.
  const char *dtype;    ///< As NumPy and ml_dtypes spell it, such as `float32` or `bfloat16`.
  const int64_t *shape; ///< An open dimension, which depends on the call, is -1.
  size_t rank;
  size_t bytes; ///< 0 if a dimension is open.
  int donated;  ///< Whether a run may overwrite this input.
  /// For each dimension: NULL, or what it is if it is open, such as `batch` or `2 * length`.
  const char *const *dimensions;
} tenon_tensor;

/// The caller's memory for one tensor, aligned for its elements.
typedef struct {
  void *data;
  size_t bytes;
} tenon_buffer;

enum {
  TENON_NO_NATIVE = 1, ///< Refuse a file that holds machine code.
  TENON_VERIFY = 2,    ///< Check the weights' checksum even with TENON_MMAP.
  TENON_MMAP = 4,      ///< Map the file, which must then not change, and leave its weights unread.
};

/// Why this thread's last failed call failed. Valid until its next failure.
const char *tenon_error(void);

/// Reads and verifies a file, which may then change. NULL on failure. `max_memory` bounds the bytes
/// of a run; 0 means the machine's memory.
tenon_program *tenon_load(const char *path, unsigned flags, uint64_t max_memory);
void tenon_free(tenon_program *program);

size_t tenon_input_count(const tenon_program *program);
size_t tenon_result_count(const tenon_program *program);
/// NULL if there is no such tensor.
const tenon_tensor *tenon_input(const tenon_program *program, size_t index);
const tenon_tensor *tenon_result(const tenon_program *program, size_t index);

/// The program for inputs of these shapes, which has no open dimension and so can be run.
/// `shapes[i]` has as many sizes as input `i` has dimensions, or is NULL if none of those is open.
/// It compiles nothing, and shares its weights, variables and memory with `program`. Each is freed
/// by itself, in any order. NULL on failure.
tenon_program *tenon_specialize(const tenon_program *program, const int64_t *const *shapes,
                                size_t input_count);

/// The same program with variables of its own, such as a language model's cache, which have their
/// initial values. It shares the weights, and is freed by itself. NULL on failure.
tenon_program *tenon_session(const tenon_program *program);
/// Gives the program's variables their initial values again. 0 on success.
int tenon_reset(const tenon_program *program);

/// 0 on success. A buffer that is written may overlap no other, except that a result may be the
/// donated input which it updates.
int tenon_run(const tenon_program *program, const tenon_buffer *inputs, size_t input_count,
              const tenon_buffer *results, size_t result_count);

/// The results of one run, in memory of their own.
typedef struct tenon_results tenon_results;

/// Runs the program and allocates its results, as one needs whose results have sizes that depend on
/// the values of its inputs. NULL on failure.
tenon_results *tenon_call(const tenon_program *program, const tenon_buffer *inputs,
                          size_t input_count);
/// The shape of a result, with as many sizes as `tenon_result` has dimensions, and its elements.
/// Both live as long as `results`, and are NULL if there is no such result.
const int64_t *tenon_results_shape(const tenon_results *results, size_t index);
const void *tenon_results_data(const tenon_results *results, size_t index);
void tenon_results_free(tenon_results *results);

/// Sets the threads that all programs share; 0 means as many as the process may use. 0 on success.
int tenon_set_thread_count(int count);

#ifdef __cplusplus
}
#endif

#endif
