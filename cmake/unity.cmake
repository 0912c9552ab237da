# The kernels' headers take seconds to compile, so with LUMAT_UNITY their sources are compiled in
# groups. Names must therefore differ within a group, even in unnamed namespaces. CMake's own
# UNITY_BUILD knows neither Highway nor, before 3.31, CUDA.

# Subjects that instantiate the same templates go together.
set(subjects_of_maps "elementwise|fused|rearrange")
set(subjects_of_products "attention|convolution|product|quantized|sequence")
set(subjects_of_reductions "normalize|reduce|training")

# Replaces the families of kernels in a list of sources by files that include them, at its front.
function(join_families sources_variable extension)
  set(sources ${${sources_variable}})
  foreach(group maps products reductions)
    set(name unity_${group}.${extension})
    set(text "")
    foreach(source IN LISTS ${sources_variable})
      file(STRINGS ${source} is_family REGEX "^void install_")
      if(is_family AND source MATCHES "/(${subjects_of_${group}})/[^/]*$")
        list(REMOVE_ITEM sources ${source})
        file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
        string(APPEND text "#include \"${path}\"\n")
      endif()
    endforeach()
    if(extension STREQUAL cpp)
      # Highway is to include the group for each instruction set, though each member names itself.
      set(itself "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${name}\"\n")
      set(text "${itself}#include <hwy/foreach_target.h>\n${text}${itself}")
    endif()
    file(CONFIGURE OUTPUT ${name} CONTENT "${text}")
    list(PREPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name})
  endforeach()
  set(${sources_variable} ${sources} PARENT_SCOPE)
endfunction()
