// PJRT's extensions that Tenon has, declared as Abi.h declares the rest. XLA defines them in
// pjrt_c_api_{layouts,shardings,profiler}_extension.h and profiler_c_api.h.
#pragma once

#include "bindings/pjrt/Abi.h"

// Layouts.

struct PJRT_Layouts_MemoryLayout;
struct PJRT_Layouts_SerializedLayout;

struct PJRT_Layouts_MemoryLayout_Destroy_Args {
  PJRT_VERSIONED;
  PJRT_Layouts_MemoryLayout *layout;
};

struct PJRT_Layouts_MemoryLayout_Serialize_Args {
  PJRT_VERSIONED;
  PJRT_Layouts_MemoryLayout *layout;
  const char *serialized_bytes;
  size_t serialized_bytes_size;
  PJRT_Layouts_SerializedLayout *serialized_layout;
  void (*serialized_layout_deleter)(PJRT_Layouts_SerializedLayout *);
};

struct PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args {
  PJRT_VERSIONED;
  PJRT_Buffer *buffer;
  PJRT_Layouts_MemoryLayout *layout;
};

struct PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args {
  PJRT_VERSIONED;
  void *unused[3];
  size_t num_dims;
  PJRT_Layouts_MemoryLayout *layout;
};

struct PJRT_Layouts_PJRT_Topology_GetDefaultLayout_Args {
  PJRT_VERSIONED;
  void *unused[3];
  size_t num_dims;
  PJRT_Layouts_MemoryLayout *layout;
};

struct PJRT_Layouts_PJRT_Executable_GetOutputLayouts_Args {
  PJRT_VERSIONED;
  PJRT_Executable *executable;
  size_t num_outputs;
  PJRT_Layouts_MemoryLayout *const *layouts;
};

struct PJRT_Layouts_PJRT_Executable_GetParameterLayouts_Args {
  PJRT_VERSIONED;
  PJRT_Executable *executable;
  size_t num_parameters;
  PJRT_Layouts_MemoryLayout *const *layouts;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define PJRT_FUNCTION(name) PJRT_Error *(*name)(name##_Args *)

struct PJRT_Layouts_Extension {
  PJRT_Extension_Base base;
  PJRT_FUNCTION(PJRT_Layouts_MemoryLayout_Destroy);
  PJRT_FUNCTION(PJRT_Layouts_MemoryLayout_Serialize);
  PJRT_FUNCTION(PJRT_Layouts_PJRT_Client_GetDefaultLayout);
  PJRT_FUNCTION(PJRT_Layouts_PJRT_Buffer_MemoryLayout);
  PJRT_FUNCTION(PJRT_Layouts_PJRT_Topology_GetDefaultLayout);
  PJRT_FUNCTION(PJRT_Layouts_PJRT_Executable_GetOutputLayouts);
  PJRT_FUNCTION(PJRT_Layouts_PJRT_Executable_GetParameterLayouts);
};

// Shardings. Each is a serialized OpSharding.

struct PJRT_Shardings_PJRT_Executable_ParameterShardings_Args {
  PJRT_VERSIONED;
  PJRT_Executable *executable;
  size_t num_parameters;
  const char *const *shardings;
  const size_t *sharding_sizes;
};

struct PJRT_Shardings_PJRT_Executable_OutputShardings_Args {
  PJRT_VERSIONED;
  PJRT_Executable *executable;
  size_t num_outputs;
  const char *const *shardings;
  const size_t *sharding_sizes;
};

struct PJRT_Shardings_Extension {
  PJRT_Extension_Base base;
  PJRT_FUNCTION(PJRT_Shardings_PJRT_Executable_ParameterShardings);
  PJRT_FUNCTION(PJRT_Shardings_PJRT_Executable_OutputShardings);
};

#undef PJRT_FUNCTION

// The profiler.

struct PLUGIN_Profiler;
struct PLUGIN_Profiler_Error;

struct PLUGIN_Profiler_Create_Args {
  size_t struct_size;
  void *unused[2];
  PLUGIN_Profiler *profiler;
};

struct PLUGIN_Profiler_Destroy_Args {
  size_t struct_size;
  PLUGIN_Profiler *profiler;
};

struct PLUGIN_Profiler_Start_Args {
  size_t struct_size;
  PLUGIN_Profiler *profiler;
};

struct PLUGIN_Profiler_Stop_Args {
  size_t struct_size;
  PLUGIN_Profiler *profiler;
};

struct PLUGIN_Profiler_CollectData_Args {
  size_t struct_size;
  PLUGIN_Profiler *profiler;
  /// A serialized XSpace, which the profiler owns.
  uint8_t *buffer;
  size_t buffer_size_in_bytes;
};

struct PLUGIN_Profiler_Api {
  size_t struct_size;
  /// Those for errors, which Tenon's profiler never gives.
  void *unused[4];
  PLUGIN_Profiler_Error *(*create)(PLUGIN_Profiler_Create_Args *);
  PLUGIN_Profiler_Error *(*destroy)(PLUGIN_Profiler_Destroy_Args *);
  PLUGIN_Profiler_Error *(*start)(PLUGIN_Profiler_Start_Args *);
  PLUGIN_Profiler_Error *(*stop)(PLUGIN_Profiler_Stop_Args *);
  PLUGIN_Profiler_Error *(*collect_data)(PLUGIN_Profiler_CollectData_Args *);
};

struct PJRT_Profiler_Extension {
  PJRT_Extension_Base base;
  PLUGIN_Profiler_Api *profiler_api;
  int64_t traceme_context_id;
};
