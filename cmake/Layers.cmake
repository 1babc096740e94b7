# A layer is a folder and its target. It may include its own files and those of the layers that it
# links, directly or not. Every build checks that.

# tenon_layer(TARGET LAYERS...): TARGET is this folder's, and links LAYERS.
function(tenon_layer target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  get_target_property(type ${target} TYPE)
  set(scope PUBLIC)
  if(type STREQUAL INTERFACE_LIBRARY)
    set(scope INTERFACE)
  endif()

  set(visible ${folder})
  foreach(layer ${ARGN})
    # This fails for a layer that is defined later, so there can be no cycle.
    get_target_property(theirs ${layer} TENON_VISIBLE)
    if(NOT theirs)
      message(FATAL_ERROR "${layer} is not a layer")
    endif()
    list(APPEND visible ${theirs})
    target_link_libraries(${target} ${scope} $<BUILD_INTERFACE:${layer}>)
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set_target_properties(${target} PROPERTIES TENON_VISIBLE "${visible}")
  list(JOIN visible "," visible)
  set_property(GLOBAL APPEND PROPERTY TENON_LAYERS ${visible})
endfunction()

# Call this after the last layer.
function(tenon_check_layers)
  get_property(layers GLOBAL PROPERTY TENON_LAYERS)
  add_custom_target(tenon_layers ALL
                    COMMAND Python::Interpreter cmake/check_layers.py ${layers}
                    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                    COMMENT "Checking which folders include which")
endfunction()
