// The part of PJRT's C interface that Tenon implements. XLA defines the interface in pjrt_c_api.h,
// which only very large packages carry. The names here are XLA's, so its documentation applies.
//
// PJRT only ever appends to a structure, so one that JAX allocates is declared here only up to the
// last member that Tenon needs. After a change, compare the layouts with tests/pjrt_layout.py.
#pragma once

#include <cstddef>
#include <cstdint>

#define PJRT_API_MAJOR 0
#define PJRT_API_MINOR 115

/// Nearly every structure begins with its size in the sender's version and a list of extensions.
#define PJRT_VERSIONED                                                                             \
  size_t struct_size;                                                                              \
  void *extension_start

// JAX holds only pointers to these, so their contents are Tenon's choice.
struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_Device_Attributes;
struct PJRT_DeviceAssignmentSerialized;
struct PJRT_DeviceDescription;
struct PJRT_Event;
struct PJRT_Executable;
struct PJRT_LoadedExecutable;
struct PJRT_SerializedCompileOptions;
struct PJRT_SerializedExecutable;
struct PJRT_TopologyDescription;

enum PJRT_Extension_Type : int {
  PJRT_Extension_Type_Profiler = 1,
  PJRT_Extension_Type_Layouts = 4,
  PJRT_Extension_Type_Shardings = 19,
};

struct PJRT_Extension_Base {
  size_t struct_size;
  PJRT_Extension_Type type;
  PJRT_Extension_Base *next;
};

// Errors and memories begin with a table of functions, through which JAX may call them directly.

enum PJRT_Error_Code : int {
  PJRT_Error_Code_INVALID_ARGUMENT = 3,
  PJRT_Error_Code_RESOURCE_EXHAUSTED = 8,
  PJRT_Error_Code_UNIMPLEMENTED = 12,
};

struct PJRT_Error {
  const struct PJRT_Error_FunctionTable *vtable;
};

struct PJRT_Error_FunctionTable {
  size_t struct_size, instance_size;
  void *extension_start;
  void (*destroy)(PJRT_Error *);
  void (*message)(const PJRT_Error *, const char **text, size_t *size);
  PJRT_Error_Code (*get_code)(const PJRT_Error *);
  void (*for_each_payload)(const PJRT_Error *, void (*visit)(), void *context);
};

struct PJRT_Memory {
  const struct PJRT_Memory_FunctionTable *vtable;
};

struct PJRT_Memory_FunctionTable {
  PJRT_VERSIONED;
  size_t instance_struct_size;
  void *(*get_user_data)(PJRT_Memory *, const void *key);
  void (*set_user_data)(PJRT_Memory *, const void *key, void *value, void (*release)(void *));
};

// Options and attributes.

enum PJRT_NamedValue_Type : int {
  PJRT_NamedValue_kString = 0,
  PJRT_NamedValue_kInt64 = 1,
  PJRT_NamedValue_kInt64List = 2,
  PJRT_NamedValue_kFloat = 3,
  PJRT_NamedValue_kBool = 4,
};

struct PJRT_NamedValue {
  PJRT_VERSIONED;
  const char *name;
  size_t name_size;
  PJRT_NamedValue_Type type;
  union {
    bool bool_value;
    float float_value;
    int64_t int64_value;
    const int64_t *int64_array_value;
    const char *string_value;
  };
  /// The length of a list or a string.
  size_t value_size;
};

// Arrays.

// clang-format off
enum PJRT_Buffer_Type : int {
  PJRT_Buffer_Type_PRED = 1, PJRT_Buffer_Type_TOKEN = 23,
  PJRT_Buffer_Type_S2 = 24, PJRT_Buffer_Type_S4 = 21, PJRT_Buffer_Type_S8 = 2,
  PJRT_Buffer_Type_S16 = 3, PJRT_Buffer_Type_S32 = 4, PJRT_Buffer_Type_S64 = 5,
  PJRT_Buffer_Type_U2 = 25, PJRT_Buffer_Type_U4 = 22, PJRT_Buffer_Type_U8 = 6,
  PJRT_Buffer_Type_U16 = 7, PJRT_Buffer_Type_U32 = 8, PJRT_Buffer_Type_U64 = 9,
  PJRT_Buffer_Type_F4E2M1FN = 29, PJRT_Buffer_Type_F6E2M3FN = 32, PJRT_Buffer_Type_F6E3M2FN = 33,
  PJRT_Buffer_Type_F8E3M4 = 27, PJRT_Buffer_Type_F8E4M3 = 26, PJRT_Buffer_Type_F8E4M3FN = 17,
  PJRT_Buffer_Type_F8E4M3FNUZ = 20, PJRT_Buffer_Type_F8E4M3B11FNUZ = 18,
  PJRT_Buffer_Type_F8E5M2 = 16, PJRT_Buffer_Type_F8E5M2FNUZ = 19, PJRT_Buffer_Type_F8E8M0FNU = 28,
  PJRT_Buffer_Type_BF16 = 13, PJRT_Buffer_Type_F16 = 10, PJRT_Buffer_Type_F32 = 11,
  PJRT_Buffer_Type_F64 = 12, PJRT_Buffer_Type_C64 = 14, PJRT_Buffer_Type_C128 = 15,
};
// clang-format on

struct PJRT_Buffer_MemoryLayout_Tiled {
  PJRT_VERSIONED;
  const int64_t *minor_to_major;
  size_t minor_to_major_size;
  void *unused[2];
  size_t num_tiles;
};

struct PJRT_Buffer_MemoryLayout_Strides {
  PJRT_VERSIONED;
  const int64_t *byte_strides;
  size_t num_byte_strides;
};

enum PJRT_Buffer_MemoryLayout_Type : int {
  PJRT_Buffer_MemoryLayout_Type_Tiled = 0,
  PJRT_Buffer_MemoryLayout_Type_Strides = 1,
};

struct PJRT_Buffer_MemoryLayout {
  PJRT_VERSIONED;
  union {
    PJRT_Buffer_MemoryLayout_Strides strides;
    PJRT_Buffer_MemoryLayout_Tiled tiled;
  };
  PJRT_Buffer_MemoryLayout_Type type;
};

// Programs.

struct PJRT_Program {
  PJRT_VERSIONED;
  char *code;
  size_t code_size;
  const char *format;
  size_t format_size;
};

struct PJRT_LogicalDeviceIds {
  int replica, partition;
};

struct PJRT_ExecuteOptions {
  PJRT_VERSIONED;
  void *unused[5];
  const int64_t *non_donatable_input_indices;
  size_t num_non_donatable_input_indices;
};

// The entry points. Each takes one structure, which holds its results too.

struct PJRT_Error_Destroy_Args {
  PJRT_VERSIONED;
  PJRT_Error *error;
};

struct PJRT_Error_Message_Args {
  PJRT_VERSIONED;
  const PJRT_Error *error;
  const char *message;
  size_t message_size;
};

#define ENTRY(name, ...)                                                                           \
  struct PJRT_##name##_Args {                                                                      \
    PJRT_VERSIONED;                                                                                \
    __VA_ARGS__                                                                                    \
  };
#include "bindings/pjrt/Entries.inc"

struct PJRT_Api_Version {
  PJRT_VERSIONED;
  int major_version, minor_version;
};

struct PJRT_Api {
  PJRT_VERSIONED;
  PJRT_Api_Version pjrt_api_version;
  // These two cannot fail. The others return an error, or null.
  void (*PJRT_Error_Destroy)(PJRT_Error_Destroy_Args *);
  void (*PJRT_Error_Message)(PJRT_Error_Message_Args *);
#define ENTRY(name, ...) PJRT_Error *(*PJRT_##name)(PJRT_##name##_Args *);
#include "bindings/pjrt/Entries.inc"
};
