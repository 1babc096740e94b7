// How JAX asks for the layouts of arrays, and of a program's parameters and results.
#include "bindings/pjrt/Executables.h"

namespace tenon::pjrt {

void defineLayouts(PJRT_Api &api) {
  static PJRT_Layouts_Extension layouts;
  addExtension(api, layouts, PJRT_Extension_Type_Layouts);
  define(layouts.PJRT_Layouts_MemoryLayout_Destroy, [](auto &a) { delete a.layout; });
  define(layouts.PJRT_Layouts_MemoryLayout_Serialize, [](auto &a) {
    give(a.layout->text, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_layout = nullptr;
    a.serialized_layout_deleter = [](PJRT_Layouts_SerializedLayout *) {};
  });
  auto rowMajor = [](auto &a) { a.layout = new PJRT_Layouts_MemoryLayout({}, a.num_dims); };
  define(layouts.PJRT_Layouts_PJRT_Client_GetDefaultLayout, rowMajor);
  define(layouts.PJRT_Layouts_PJRT_Topology_GetDefaultLayout, rowMajor);
  define(layouts.PJRT_Layouts_PJRT_Buffer_MemoryLayout, [](auto &a) {
    a.layout = new PJRT_Layouts_MemoryLayout(a.buffer->minorToMajor, a.buffer->type.rank());
  });
  define(layouts.PJRT_Layouts_PJRT_Executable_GetOutputLayouts,
         [](auto &a) { give(a.executable->compiled->results.layouts, a.layouts, a.num_outputs); });
  define(layouts.PJRT_Layouts_PJRT_Executable_GetParameterLayouts, [](auto &a) {
    give(a.executable->compiled->parameters.layouts, a.layouts, a.num_parameters);
  });
}

} // namespace tenon::pjrt

PJRT_Layouts_MemoryLayout::PJRT_Layouts_MemoryLayout(const tenon::base::Dims &minorToMajor,
                                                     size_t rank) {
  for (int64_t dim : tenon::pjrt::fullOrder(minorToMajor, rank))
    text += (text.empty() ? "" : ",") + std::to_string(dim);
  text = "{" + text + "}";
}
