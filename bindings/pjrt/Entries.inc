// PJRT's entry points, in the order of its table: ENTRY(name, the members of its arguments).
// Members are listed only as far as Tenon reads or writes them; `unused` skips pointer-sized ones.
// An entry that the plug-in does not define refuses by its name.

// A string or a list is a pointer followed by its length.
#define TEXT(name) const char *name; size_t name##_size
#define LIST(Item, name) Item const *name; size_t num_##name
#define DESCRIPTION PJRT_DeviceDescription *device_description
#define MEMORY_KINDS const char *const *memory_kinds; const size_t *memory_kind_sizes

ENTRY(Error_GetCode, const PJRT_Error *error; PJRT_Error_Code code;)
ENTRY(Plugin_Initialize)
ENTRY(Plugin_Attributes, LIST(PJRT_NamedValue, attributes);)

ENTRY(Event_Destroy)
ENTRY(Event_IsReady, PJRT_Event *event; bool is_ready;)
ENTRY(Event_Error)
ENTRY(Event_Await)
ENTRY(Event_OnReady, PJRT_Event *event; void (*callback)(PJRT_Error *, void *); void *user_arg;)

ENTRY(Client_Create, const PJRT_NamedValue *create_options; size_t num_options; void *unused[4];
      PJRT_Client *client;)
ENTRY(Client_Destroy, PJRT_Client *client;)
ENTRY(Client_PlatformName, PJRT_Client *client; TEXT(platform_name);)
ENTRY(Client_ProcessIndex, PJRT_Client *client; int process_index;)
ENTRY(Client_PlatformVersion, PJRT_Client *client; TEXT(platform_version);)
ENTRY(Client_Devices, PJRT_Client *client; LIST(PJRT_Device *, devices);)
ENTRY(Client_AddressableDevices, PJRT_Client *client; LIST(PJRT_Device *, addressable_devices);)
ENTRY(Client_LookupDevice, PJRT_Client *client; int id; PJRT_Device *device;)
ENTRY(Client_LookupAddressableDevice, PJRT_Client *client; int local_hardware_id;
      PJRT_Device *addressable_device;)
ENTRY(Client_AddressableMemories, PJRT_Client *client; LIST(PJRT_Memory *, addressable_memories);)
ENTRY(Client_Compile, PJRT_Client *client; const PJRT_Program *program; TEXT(compile_options);
      PJRT_LoadedExecutable *executable;)
ENTRY(Client_DefaultDeviceAssignment, PJRT_Client *client; int num_replicas, num_partitions;
      size_t default_assignment_size; int *default_assignment;)
ENTRY(Client_BufferFromHostBuffer, PJRT_Client *client; const void *data; PJRT_Buffer_Type type;
      LIST(int64_t, dims); LIST(int64_t, byte_strides); void *unused; PJRT_Device *device;
      PJRT_Memory *memory; PJRT_Buffer_MemoryLayout *device_layout; PJRT_Event *done_with_host_buffer;
      PJRT_Buffer *buffer;)

ENTRY(DeviceDescription_Id, DESCRIPTION; int id;)
ENTRY(DeviceDescription_ProcessIndex, void *unused; int process_index;)
ENTRY(DeviceDescription_Attributes, void *unused; size_t num_attributes;)
ENTRY(DeviceDescription_Kind, void *unused; TEXT(device_kind);)
ENTRY(DeviceDescription_DebugString, DESCRIPTION; TEXT(debug_string);)
ENTRY(DeviceDescription_ToString, DESCRIPTION; TEXT(to_string);)

ENTRY(Device_GetDescription, PJRT_Device *device; PJRT_DeviceDescription *device_description;)
ENTRY(Device_IsAddressable, PJRT_Device *device; bool is_addressable;)
ENTRY(Device_LocalHardwareId, PJRT_Device *device; int local_hardware_id;)
ENTRY(Device_AddressableMemories, PJRT_Device *device; LIST(PJRT_Memory *, memories);)
ENTRY(Device_DefaultMemory, PJRT_Device *device; PJRT_Memory *memory;)
ENTRY(Device_MemoryStats, PJRT_Device *device; int64_t bytes_in_use, peak_bytes_in_use;
      bool peak_bytes_in_use_is_set; void *unused[4]; int64_t bytes_limit; bool bytes_limit_is_set;)

ENTRY(Memory_Id, PJRT_Memory *memory; int id;)
ENTRY(Memory_Kind, PJRT_Memory *memory; TEXT(kind);)
ENTRY(Memory_DebugString, PJRT_Memory *memory; TEXT(debug_string);)
ENTRY(Memory_ToString, PJRT_Memory *memory; TEXT(to_string);)
ENTRY(Memory_AddressableByDevices, PJRT_Memory *memory; LIST(PJRT_Device *, devices);)

ENTRY(Executable_Destroy, PJRT_Executable *executable;)
ENTRY(Executable_Name, PJRT_Executable *executable; TEXT(executable_name);)
ENTRY(Executable_NumReplicas, PJRT_Executable *executable; size_t num_replicas;)
ENTRY(Executable_NumPartitions, PJRT_Executable *executable; size_t num_partitions;)
ENTRY(Executable_NumOutputs, PJRT_Executable *executable; size_t num_outputs;)
ENTRY(Executable_SizeOfGeneratedCodeInBytes, PJRT_Executable *executable; int64_t size_in_bytes;)
ENTRY(Executable_GetCostAnalysis, PJRT_Executable *executable; size_t num_properties;
      const PJRT_NamedValue *properties;)
ENTRY(Executable_OutputMemoryKinds, PJRT_Executable *executable; size_t num_outputs; MEMORY_KINDS;)
ENTRY(Executable_OptimizedProgram, PJRT_Executable *executable; PJRT_Program *program;)
ENTRY(Executable_Serialize, const PJRT_Executable *executable; TEXT(serialized_bytes);
      PJRT_SerializedExecutable *serialized_executable;
      void (*serialized_executable_deleter)(PJRT_SerializedExecutable *);)

ENTRY(LoadedExecutable_Destroy, PJRT_LoadedExecutable *executable;)
ENTRY(LoadedExecutable_GetExecutable, PJRT_LoadedExecutable *loaded_executable;
      PJRT_Executable *executable;)
ENTRY(LoadedExecutable_AddressableDevices, PJRT_LoadedExecutable *executable;
      LIST(PJRT_Device *, addressable_devices);)
ENTRY(LoadedExecutable_Delete, PJRT_LoadedExecutable *executable;)
ENTRY(LoadedExecutable_IsDeleted, PJRT_LoadedExecutable *executable; bool is_deleted;)
ENTRY(LoadedExecutable_Execute, PJRT_LoadedExecutable *executable; PJRT_ExecuteOptions *options;
      PJRT_Buffer *const *const *argument_lists; size_t num_devices, num_args;
      PJRT_Buffer **const *output_lists; PJRT_Event **device_complete_events;
      PJRT_Device *execute_device;)
ENTRY(Executable_DeserializeAndLoad, PJRT_Client *client; TEXT(serialized_executable);
      PJRT_LoadedExecutable *loaded_executable; TEXT(overridden_serialized_compile_options);)
ENTRY(LoadedExecutable_Fingerprint)

ENTRY(Buffer_Destroy, PJRT_Buffer *buffer;)
ENTRY(Buffer_ElementType, PJRT_Buffer *buffer; PJRT_Buffer_Type type;)
ENTRY(Buffer_Dimensions, PJRT_Buffer *buffer; LIST(int64_t, dims);)
ENTRY(Buffer_UnpaddedDimensions, PJRT_Buffer *buffer; const int64_t *unpadded_dims;
      size_t num_dims;)
ENTRY(Buffer_DynamicDimensionIndices, PJRT_Buffer *buffer; void *unused; size_t num_dynamic_dims;)
ENTRY(Buffer_GetMemoryLayout, PJRT_Buffer *buffer; PJRT_Buffer_MemoryLayout layout;)
ENTRY(Buffer_OnDeviceSizeInBytes, PJRT_Buffer *buffer; size_t on_device_size_in_bytes;)
ENTRY(Buffer_Device, PJRT_Buffer *buffer; PJRT_Device *device;)
ENTRY(Buffer_Memory, PJRT_Buffer *buffer; PJRT_Memory *memory;)
ENTRY(Buffer_Delete, PJRT_Buffer *buffer;)
ENTRY(Buffer_IsDeleted, PJRT_Buffer *buffer; bool is_deleted;)
ENTRY(Buffer_CopyToDevice, PJRT_Buffer *buffer; PJRT_Device *dst_device; PJRT_Buffer *dst_buffer;)
ENTRY(Buffer_ToHostBuffer, PJRT_Buffer *src; PJRT_Buffer_MemoryLayout *host_layout; void *dst;
      size_t dst_size; PJRT_Event *event;)
ENTRY(Buffer_IsOnCpu, PJRT_Buffer *buffer; bool is_on_cpu;)
ENTRY(Buffer_ReadyEvent, PJRT_Buffer *buffer; PJRT_Event *event;)
ENTRY(Buffer_UnsafePointer, PJRT_Buffer *buffer; uintptr_t buffer_pointer;)
ENTRY(Buffer_IncreaseExternalReferenceCount, PJRT_Buffer *buffer;)
ENTRY(Buffer_DecreaseExternalReferenceCount, PJRT_Buffer *buffer;)
ENTRY(Buffer_OpaqueDeviceMemoryDataPointer, PJRT_Buffer *buffer; void *device_memory_ptr;)

ENTRY(CopyToDeviceStream_Destroy)
ENTRY(CopyToDeviceStream_AddChunk)
ENTRY(CopyToDeviceStream_TotalBytes)
ENTRY(CopyToDeviceStream_GranuleSize)
ENTRY(CopyToDeviceStream_CurrentBytes)

ENTRY(TopologyDescription_Create)
ENTRY(TopologyDescription_Destroy)
ENTRY(TopologyDescription_PlatformName, void *unused; TEXT(platform_name);)
ENTRY(TopologyDescription_PlatformVersion, void *unused; TEXT(platform_version);)
ENTRY(TopologyDescription_GetDeviceDescriptions, const PJRT_TopologyDescription *topology;
      LIST(PJRT_DeviceDescription *, descriptions);)
ENTRY(TopologyDescription_Serialize)
ENTRY(TopologyDescription_Attributes, void *unused; LIST(PJRT_NamedValue, attributes);)
ENTRY(Compile)

// From here on, the order is that in which PJRT gained them.
ENTRY(Executable_OutputElementTypes, PJRT_Executable *executable;
      LIST(PJRT_Buffer_Type, output_types);)
ENTRY(Executable_OutputDimensions, PJRT_Executable *executable; size_t num_outputs;
      const int64_t *dims; const size_t *dim_sizes;)
ENTRY(Buffer_CopyToMemory, PJRT_Buffer *buffer; PJRT_Memory *dst_memory; PJRT_Buffer *dst_buffer;)
ENTRY(Client_CreateViewOfDeviceBuffer)
ENTRY(Executable_Fingerprint)
ENTRY(Client_TopologyDescription, PJRT_Client *client; PJRT_TopologyDescription *topology;)
ENTRY(Executable_GetCompiledMemoryStats, PJRT_Executable *executable;
      int64_t generated_code_size_in_bytes, argument_size_in_bytes, output_size_in_bytes,
      alias_size_in_bytes, temp_size_in_bytes;)
ENTRY(Memory_Kind_Id, PJRT_Memory *memory; int kind_id;)
ENTRY(ExecuteContext_Create)
ENTRY(ExecuteContext_Destroy)
ENTRY(Buffer_CopyRawToHost)
ENTRY(AsyncHostToDeviceTransferManager_Destroy)
ENTRY(AsyncHostToDeviceTransferManager_TransferData)
ENTRY(Client_CreateBuffersForAsyncHostToDevice)
ENTRY(AsyncHostToDeviceTransferManager_RetrieveBuffer)
ENTRY(AsyncHostToDeviceTransferManager_Device)
ENTRY(AsyncHostToDeviceTransferManager_BufferCount)
ENTRY(AsyncHostToDeviceTransferManager_BufferSize)
ENTRY(AsyncHostToDeviceTransferManager_SetBufferError)
ENTRY(AsyncHostToDeviceTransferManager_AddMetadata)
ENTRY(Client_DmaMap)
ENTRY(Client_DmaUnmap)
ENTRY(Client_CreateUninitializedBuffer, PJRT_Client *client; const int64_t *shape_dims;
      size_t shape_num_dims; PJRT_Buffer_Type shape_element_type;
      PJRT_Buffer_MemoryLayout *shape_layout; PJRT_Device *device; PJRT_Memory *memory;
      PJRT_Buffer *buffer;)
ENTRY(Client_UpdateGlobalProcessInfo)
ENTRY(TopologyDescription_Deserialize)
ENTRY(Client_CreateAliasBuffer)
ENTRY(Client_FulfillAliasBuffer)
ENTRY(LoadedExecutable_GetDeviceAssignment, PJRT_LoadedExecutable *executable;
      TEXT(serialized_bytes); PJRT_DeviceAssignmentSerialized *serialized_device_assignment;
      void (*serialized_device_assignment_deleter)(PJRT_DeviceAssignmentSerialized *);)
ENTRY(Client_CreateErrorBuffer)
ENTRY(AsyncHostToDeviceTransferManager_TransferLiteral)
ENTRY(Buffer_CopyRawToHostFuture)
ENTRY(Device_PoisonExecution)
ENTRY(Device_CreateAsyncTrackingEvent)
ENTRY(AsyncTrackingEvent_Destroy)
ENTRY(Executable_GetCompileOptions, PJRT_Executable *executable; TEXT(serialized_bytes);
      PJRT_SerializedCompileOptions *serialized_compile_options;
      void (*serialized_compile_options_deleter)(PJRT_SerializedCompileOptions *);)
ENTRY(Buffer_DonateWithControlDependency)
ENTRY(Event_Create)
ENTRY(Event_Set)
ENTRY(Device_GetAttributes, PJRT_Device *device; LIST(PJRT_NamedValue, attributes);
      PJRT_Device_Attributes *device_attributes;
      void (*attributes_deleter)(PJRT_Device_Attributes *);)
ENTRY(Client_Load)
ENTRY(LoadedExecutable_AddressableDeviceLogicalIds, PJRT_LoadedExecutable *executable;
      LIST(PJRT_LogicalDeviceIds, addressable_device_logical_ids);)
ENTRY(Buffer_Bitcast)
ENTRY(Error_ForEachPayload)
ENTRY(TopologyDescription_Fingerprint, const PJRT_TopologyDescription *topology;
      uint64_t fingerprint;)
ENTRY(Executable_ParameterMemoryKinds, PJRT_Executable *executable; size_t num_parameters;
      MEMORY_KINDS;)
ENTRY(Device_ClearMemoryStats)
ENTRY(TopologyDescription_MakeCanonicalShapeForMemorySpace)
ENTRY(TopologyDescription_GetMemorySpaceKindIds)

#undef TEXT
#undef LIST
#undef DESCRIPTION
#undef MEMORY_KINDS
#undef ENTRY
